#pragma once

#include <optional>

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

}  // namespace lockstep
