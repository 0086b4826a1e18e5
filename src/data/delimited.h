#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace lockstep {

/// The delimiter of a table with one column.
constexpr char kNoDelimiter = '\n';

struct Dialect {
  char delimiter = '\t';
  bool quoting = true;
  /// Where known, the cells in a row. Two stray quotes in a TSV file then can't join whole rows into one cell.
  size_t width = 0;

  /// Whether quoting is part of the format, as in CSV, rather than a spreadsheet's habit.
  bool is_csv() const { return delimiter != '\t' && delimiter != kNoDelimiter; }
};

/// The worst that a row's cells did with a leading quote. All but well-formed cells are kept as they stand.
enum class Quotes {
  absent,
  well_formed,
  within_text,  ///< `"Great" film`
  broken,       ///< A quote within the quotes is not doubled.
  unclosed,
};

struct Row {
  std::vector<std::string> cells;
  int64_t line = 0;
  size_t line_count = 1;
  Quotes quotes = Quotes::absent;

  /// How many cells are not blank.
  size_t filled() const;
};

/// Gives the line so many after a row's first, or null if there is none.
using LineAhead = std::function<const std::string*(size_t)>;

/// Splits the row that starts at `lines(0)`, which is line `number`. A line break within quotes becomes LF.
Row parse_row(const LineAhead& lines, int64_t number, const Dialect& dialect);

}  // namespace lockstep
