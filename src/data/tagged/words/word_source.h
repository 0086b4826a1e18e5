#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "data/delimited.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {

constexpr size_t kMostWordColumns = 256;

/// A file with a word a row, however its cells are written.
struct WordRows {
  std::string format;  ///< Such as "CoNLL (UTF-8)".
  /// A row with no cells stands for an empty line. Nothing at the end; without `wait`, also when a pipe pauses.
  std::function<std::optional<Row>(bool wait)> next;
  Cells names;  ///< Where the format has them apart from the rows.
};

/// The index of the header among the first of `rows`, below any titles.
std::optional<size_t> find_word_header(std::span<const Row> rows, const InputOptions& options);

/// Chooses the columns from the rows of the lines that `lines` holds, which `rows` must read from.
std::unique_ptr<TaggedSource> open_word_rows(WordRows rows, Lookahead& lines, const TaggedRequest& request);

}  // namespace lockstep
