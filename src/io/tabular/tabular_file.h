#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/files.h"

namespace lockstep {

/// A binary file of rows, each given as one line of text, so that a line's number is its row's.
class TabularFile {
 public:
  virtual ~TabularFile() = default;

  /// Valid until the next call; nothing at the end.
  virtual std::optional<std::string_view> next() = 0;
  virtual int64_t row_count() const = 0;
  /// Whether the lines are CSV, with every line break of a cell within its line. Otherwise they are JSON objects.
  virtual bool is_sheet() const = 0;
  /// "Parquet", for the user.
  virtual std::string description() const = 0;
};

// These read `file`, which must allow seeking. They throw an InputError that starts with `name`.

/// One sheet of an .xlsx or .xls file: that named, or else the only visible one that holds data. Numbers have at most
/// 15 digits, as Excel shows them, and dates are as in ISO 8601. Empty columns at the left are dropped.
std::unique_ptr<TabularFile> open_workbook(const Descriptor& file, const std::string& name,
                                           const std::optional<std::string>& sheet);

/// Class numbers are given by name, where Hugging Face's metadata has names. A NaN is null.
std::unique_ptr<TabularFile> open_parquet(Descriptor file, const std::string& name);

}  // namespace lockstep
