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

/// What a first row with no known names is, by how it differs from the rows below.
enum class FirstRow {
  example,
  odd,       ///< Shorter than the others, as an example may be.
  doubtful,  ///< As likely a header as not.
  header,
};

FirstRow judge_first_row(std::span<const Row> rows);

/// For a table or a list of texts that is read as having no header. An answer for a header would shift all the others,
/// so in inputs to predict a doubtful first row is an InputError; else it gets a warning.
void check_headerless(std::span<const Row> rows, const RecordRequest& request, const std::string& file,
                      Accounting& accounting);

/// `rows` are the first ones of a table that are not empty.
Heading find_heading(std::span<const Row> rows, const RecordRequest& request);

}  // namespace lockstep
