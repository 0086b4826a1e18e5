#pragma once

#include <span>

#include "data/delimited.h"
#include "data/table/record_source.h"

namespace lockstep {

/// What stands above a table's examples.
struct Heading {
  size_t title_rows = 0;
  bool header = false;
  size_t names = 0;  ///< How many of the header's cells are known names, or names from flags or the training file.

  size_t rows() const { return title_rows + (header ? 1 : 0); }
};

/// `rows` are the first ones of a table that are not empty.
Heading find_heading(std::span<const Row> rows, const RecordRequest& request);

}  // namespace lockstep
