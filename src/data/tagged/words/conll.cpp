#include <algorithm>

#include "base/error.h"
#include "data/column_names.h"
#include "data/table/column_profile.h"
#include "data/tagged/words/conll_line.h"
#include "data/tagged/words/word_columns.h"
#include "data/tagged/words/word_names.h"
#include "data/tagged/words/word_source.h"

namespace lockstep {
namespace {

/// Whether the lines that `lines` holds are CoNLL, with tags or without, rather than plain text or a table.
bool holds_conll(const Lookahead& lines) {
  const std::deque<std::string>& held = lines.held();
  std::vector<Row> rows;
  for (const std::string& line : held) {
    if (classify_conll_line(line) == ConllLine::word) rows.push_back({split_conll_line(line, false)});
  }
  if (rows.empty()) return false;
  const size_t width = width_of_words(rows);
  if (width > kMostWordColumns || !most_rows(rows, [&](const Row& row) { return row.cells.size() == width; }))
    return false;
  const bool tabs =
      std::ranges::any_of(held, [](const std::string& line) { return line.find('\t') != std::string::npos; });
  if (width > 1 && holds_tags(rows, width - 1) && (tabs || rows.size() > 1)) return true;
  for (size_t column = 0; column + 1 < width && rows.size() > 1; ++column) {
    // Sentences may start with "I" or "O" too.
    const auto is_typed = [&](const Row& row) { return column < row.cells.size() && row.cells[column].find('-') == 1; };
    if (holds_tags(rows, column) && std::ranges::any_of(rows, is_typed)) return true;
  }

  // Sentences in Chinese have no spaces either, but are profiled as several words.
  const auto columns = profile_columns(std::vector<std::string>(width), rows, false);
  const auto is_prose = [](const ColumnProfile& column) {
    return column.values == Values::prose && column.words >= 2.5;
  };
  const Cells& first = rows.front().cells;
  if (tabs && std::ranges::any_of(first, names_words) && std::ranges::any_of(first, names_sentences)) {
    const auto word = static_cast<size_t>(std::ranges::find_if(first, names_words) - first.begin());
    return word < width && columns[word].words < 1.5;
  }
  const bool has_boundary =
      std::ranges::any_of(held, [](const std::string& line) { return classify_conll_line(line) != ConllLine::word; });
  if (!has_boundary) return false;
  const auto is_placeholder = [](const Row& row) { return row.cells.back() == "_"; };
  if (width > 1 && !tabs) return most_rows(rows, is_placeholder);
  if (width > 1 && std::ranges::all_of(first, is_known_name)) return false;
  const size_t word = width > 1 && counts_words(rows, 0) ? 1 : 0;
  return columns[word].words < 1.5 && (word == 1 || std::ranges::none_of(columns, is_prose));
}

}  // namespace

std::unique_ptr<TaggedSource> open_conll(Lookahead& lines, const TaggedRequest& request) {
  if (lines.held().front().starts_with("#FORMAT=WebAnno"))
    reject("{}: this is WebAnno's TSV, which is not read\nExport the project as CoNLL 2002 instead.", lines.name());
  if (!request.annotated && !request.options.input_format && (lines.file().is_sheet() || !holds_conll(lines)))
    return nullptr;
  const bool quoting = std::ranges::none_of(lines.held(), is_badly_quoted);
  const auto next = [&lines, quoting](bool wait) -> std::optional<Row> {
    while ((wait || lines.ready()) && lines.peek() != nullptr) {
      const std::string& line = *lines.peek();
      Row row{.line = lines.line_number()};
      if (line.size() > kLongestTaggedText) check_text_size(line.size(), lines.where(row.line));
      const ConllLine kind = classify_conll_line(line);
      if (kind == ConllLine::word) row.cells = split_conll_line(line, quoting);
      lines.drop();
      if (kind != ConllLine::comment) return row;
    }
    return std::nullopt;
  };
  return open_word_rows({.format = fmt::format("CoNLL ({})", lines.description()), .next = next}, lines, request);
}

}  // namespace lockstep
