#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/delimited.h"
#include "data/label_checks.h"
#include "data/table/record_source.h"

namespace lockstep {

constexpr std::string_view kEmptyLabelAdvice =
    "Fill it in, or pass --missing-labels NA, which leaves out rows with an empty label too.";

/// Reads the labels of each row, in the way that a sample of rows shows them to be written.
class LabelCells {
 public:
  /// `layout.columns` has a label. Records in `layout` whether there are several, its doubts, and what a later file
  /// needs to be read alike. `delimiter` is the table's. Throws an InputError where two readings remain.
  LabelCells(Layout& layout, const RecordRequest& request, std::span<const Row> sample, std::string file,
             char delimiter);

  /// Nothing where `--missing-labels` says that the row has none. Throws an InputError that names the line.
  std::optional<std::vector<std::string>> read(const Row& row) const;

 private:
  using Labels = std::vector<std::string>;
  using Sample = std::vector<const Row*>;

  std::string_view label_cell(const Row& row) const;
  bool is_missing(std::string_view cell) const;
  std::optional<Labels> as_list(std::string_view cell) const;

  void detect_one_label(const Sample& sample, const LabelCounts& counts, const RecordRequest& request, char delimiter);
  void detect_multi_hot(const Sample& sample, const RecordRequest& request, Accounting& accounting);
  [[noreturn]] void ask_if_several(const Sample& sample, const std::string& label) const;

  std::optional<Labels> read_cell(const Row& row) const;
  std::optional<Labels> read_indicators(const Row& row) const;
  Labels by_position(const Labels& bits, const Row& row) const;
  std::string name_of(std::string label, const Row& row) const;

  Column column_;
  std::vector<Column> indicators_;
  std::string file_;
  Labels names_;  ///< For numbers, positions or indicator columns.
  MissingLabels missing_;
  bool only_one_;
  std::optional<char> separator_;  ///< Under `--multi-label`.
  bool already_named_ = false;     ///< The cells hold names, though those may be numbers themselves.
  bool lists_ = false;
  bool bare_lists_ = false;   ///< [a, b]
  bool bit_strings_ = false;  ///< 0110
  bool multi_hot_ = false;
  bool decimal_commas_ = false;
};

}  // namespace lockstep
