#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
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

/// "tab", "comma", or the character in quotes.
std::string delimiter_name(char delimiter);

/// The character that the value of --delimiter stands for.
char parse_delimiter(const std::string& given);

/// The delimiter that Excel's first line, `sep=;`, states. Nothing for any other line.
std::optional<char> hinted_delimiter(std::string_view line);

/// What ends the first cell in most of `lines`, where that cell is an id and so holds no punctuation: a tab, comma,
/// semicolon, bar or space, or kNoDelimiter for a single column.
char delimiter_after_ids(std::span<const std::string_view> lines);

/// The worst that a row's cells did with a leading quote. All but well-formed cells are kept as they stand.
enum class Quotes {
  absent,
  well_formed,
  within_text,  ///< `"Great" film`
  broken,       ///< A quote within the quotes is not doubled.
  unclosed,
};

using Cells = std::vector<std::string>;

struct Row {
  Cells cells;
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

/// Splits a line that has no quotes, with no copy. Under `runs`, any run of spaces and tabs parts two cells.
void split_plain(std::string_view line, char delimiter, bool runs, std::vector<std::string_view>& cells);

/// Whether a row holds nothing, as `,,,` does.
bool is_empty_row(const Row& row, const Dialect& dialect);

/// The commonest number of cells among rows that have at least `least`; 1 if none has.
size_t common_width(std::span<const Row> rows, size_t least = 2);

}  // namespace lockstep
