#pragma once

#include <string>

#include "report/history.h"

namespace lockstep {

/// The header and every row. No spreadsheet takes a cell of it for a formula, whatever the labels are called.
std::string csv_table(const History& history);

/// One more line for a table of `columns` columns beside `event` and `step`.
std::string csv_row(const History::Row& row, size_t columns);

}  // namespace lockstep
