#pragma once

#include <span>
#include <string>

#include "data/delimited.h"
#include "data/table/kept_columns.h"
#include "data/table/labels/label_cells.h"
#include "data/table/record_source.h"

namespace lockstep {

/// Turns rows into records, in the same way for every format.
class RecordMaker {
 public:
  /// `layout` has the chosen columns, and outlives this object, which completes it from `sample` and counts in it the
  /// rows left out. `delimiter` is the table's, if it is one.
  RecordMaker(Layout& layout, std::vector<KeptColumn> kept, const RecordRequest& request, std::span<const Row> sample,
              std::string file, char delimiter = kNoDelimiter);

  /// `row` has a cell for each chosen column. Nothing for a row that `--missing-labels` leaves out. Throws an
  /// InputError where an example lacks a text, label or target.
  std::optional<Record> make(Row row);

  const Columns& columns() const { return columns_; }
  const std::vector<KeptColumn>& kept() const { return kept_; }

 private:
  std::string take_text(Row& row, const Column& column, std::string_view what, std::string_view advice) const;

  Columns columns_;
  Accounting& accounting_;
  std::vector<KeptColumn> kept_;
  std::string file_;
  Shape shape_;
  std::optional<LabelCells> labels_;
};

}  // namespace lockstep
