#pragma once

#include <optional>
#include <string>

#include "data/delimited.h"
#include "data/table/record_source.h"

namespace lockstep {

/// How a table is laid out.
struct TableForm {
  Dialect dialect;
  size_t title_rows = 0;  ///< Rows above the header or the examples that are not empty.
  bool header = false;
};

/// Detects the form from the lines that `lines` holds, and drops none but Excel's `sep=` line. Returns nothing where
/// they are better read as plain text. Throws an InputError that names a flag where two readings remain.
std::optional<TableForm> detect_table_form(Lookahead& lines, const RecordRequest& request);

/// Whether a row holds nothing, as `,,,` does.
bool is_empty_row(const Row& row, const Dialect& dialect);

/// "tab", "comma", or the character in quotes.
std::string delimiter_name(char delimiter);

/// The character that the value of --delimiter stands for.
char parse_delimiter(const std::string& given);

}  // namespace lockstep
