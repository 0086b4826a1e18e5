#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"

namespace lockstep {

/// What a reader did with each column or key of a file, which rows it left out, and what it has doubts about.
/// A column is given as it is to be shown: see `column_title`. Warnings don't name the file, since `report` does.
struct Accounting {
  static constexpr std::string_view kHarmless = "not needed";
  static constexpr std::string_view kUnused = "unused";

  struct Entry {
    std::string column;
    std::string role;  ///< Such as "text", or kHarmless or kUnused.
  };

  std::vector<Entry> columns;
  std::map<std::string, int64_t> left_out;  ///< Rows, by the reason: "with no label".
  std::vector<std::string> warnings;        ///< Each names the flag that settles it.

  void used(std::string column, std::string_view role) { columns.push_back({std::move(column), std::string(role)}); }
  /// An id, an index, an empty column, or a known export's bookkeeping.
  void harmless(std::string column) { used(std::move(column), kHarmless); }
  void unused(std::string column) { used(std::move(column), kUnused); }
  void leave_out(const std::string& reason, int64_t rows = 1) { left_out[reason] += rows; }

  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    warnings.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  /// A line for each role, with its columns, and one for the rows left out. Empty if there is nothing to say.
  std::string table() const;
  /// Prints the table as a note, to follow the line that names the file, and then the warnings.
  void report(std::string_view file, const Log& log) const;
};

/// The name in quotes, or "column 3" for one that has none. `number` counts from 1.
std::string column_title(std::string_view name, size_t number);

}  // namespace lockstep
