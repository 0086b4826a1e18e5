#pragma once

#include <span>
#include <string>

#include "data/delimited.h"
#include "data/table/record_source.h"

namespace lockstep {

/// Turns rows into records, in the same way for every format.
class RecordMaker {
 public:
  /// Learns from `sample` how labels are written. `delimiter` is the table's, if it is one.
  RecordMaker(Columns columns, const RecordRequest& request, std::span<const Row> sample, std::string file,
              char delimiter = kNoDelimiter);

  /// `row` has a cell for each chosen column. Throws an InputError where an example lacks a text, label or target.
  Record make(Row row) const;

  const Columns& columns() const { return columns_; }
  bool several_labels() const { return several_labels_; }

 private:
  void detect_decimal_commas(std::span<const Row> sample, char delimiter);
  std::string take_text(Row& row, const Column& column, std::string_view what) const;
  std::vector<std::string> labels_of(const Row& row) const;
  [[noreturn]] void reject_empty(const Row& row, const Column& column, std::string_view what) const;

  Columns columns_;
  std::string file_;
  Shape shape_;
  bool split_at_commas_;
  bool several_labels_ = false;
  bool decimal_commas_ = false;
};

}  // namespace lockstep
