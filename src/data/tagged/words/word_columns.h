#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/delimited.h"
#include "data/tagged/tag_reader.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {

template <typename Test>
bool most_rows(std::span<const Row> rows, Test test) {
  return static_cast<size_t>(std::ranges::count_if(rows, test)) * 2 > rows.size();
}

/// The commonest number of cells.
size_t width_of_words(std::span<const Row> rows);

/// Whether most cells of a column are tags, and not all of those a letter alone, as in "Plan B".
bool holds_tags(std::span<const Row> rows, size_t column);

/// Whether a column counts the words of each sentence, as CoNLL-U's first does.
bool counts_words(std::span<const Row> rows, size_t column);

/// The start of a file with a word a row.
struct WordSample {
  Cells names;                 ///< One for each column; all empty if there is no header.
  std::vector<Row> rows;       ///< At least one, and all as wide as `names`.
  std::vector<size_t> breaks;  ///< The rows that come after an empty line, but for the first.
};

/// Which columns hold what. All count from 0.
struct WordColumns {
  size_t word = 0;
  std::optional<size_t> tag;      ///< Also where tags are ignored, if a column has some.
  bool tag_contested = false;     ///< Another column has tags too, and no flag chose.
  std::optional<size_t> counter;  ///< Numbers the words.
  std::vector<size_t> groups;     ///< A sentence ends where any of these gets another value that is not blank.
  bool heeds_breaks = true;       ///< A sentence ends at an empty line.
};

/// Enters every column in `accounting`. Throws an InputError that names a flag, where that is needed.
WordColumns choose_word_columns(const WordSample& sample, const TaggedRequest& request, const TagReader& tags,
                                const Lookahead& lines, Accounting& accounting);

}  // namespace lockstep
