#include <algorithm>

#include "data/cells.h"
#include "data/column_names.h"
#include "data/tagged/objects/annotation_values.h"
#include "data/tagged/objects/object_source.h"
#include "data/tagged/words/conll_line.h"
#include "data/tagged/words/word_columns.h"
#include "data/tagged/words/word_names.h"
#include "data/tagged/words/word_source.h"

namespace lockstep {
namespace {

/// A list if the cell spells one, and else the cell.
Json value_of_cell(const std::string& cell) {
  const std::string_view text = trim_cell(cell);
  if (!text.starts_with('[') || !text.ends_with(']')) return cell;
  return parse_python_value(text).value_or(cell);
}

bool is_annotation_cell(const std::string& cell) {
  const Json value = value_of_cell(cell);
  return lists_spans(value) || lists_tags(value);
}

/// The first rows of a file as one delimiter splits them.
struct TaggedTable {
  Dialect dialect;
  std::vector<Row> rows;

  TaggedTable(const Lookahead& lines, char delimiter, size_t first) : dialect{.delimiter = delimiter} {
    constexpr size_t kRowsExamined = 200;
    const std::deque<std::string>& held = lines.held();
    if (delimiter == '\t') dialect.quoting = std::ranges::none_of(held, is_badly_quoted);
    const LineAhead ahead = [&](size_t i) { return first + i < held.size() ? &held[first + i] : nullptr; };
    while (first < held.size() && rows.size() < kRowsExamined) {
      Row row = parse_row(ahead, 0, dialect);
      first += row.line_count;
      if (row.filled() > 0 && !row.cells.front().starts_with("# ")) rows.push_back(std::move(row));
    }
    dialect.width = width_of_words(rows);
  }

  bool is_regular() const {
    return dialect.width > 1 && dialect.width <= kMostWordColumns &&
           most_rows(rows, [&](const Row& row) { return row.cells.size() == dialect.width; });
  }

  template <typename Test>
  bool most_cells(size_t column, Test test) const {
    return most_rows(rows, [&](const Row& row) { return column < row.cells.size() && test(row.cells[column]); });
  }

  /// Whether a column below the first row has lists of tokens; or if `annotated`, tags or spans of whole sentences.
  bool has_sentence_rows(bool annotated) const {
    const Cells& names = rows.front().cells;
    const std::span<const Row> body = std::span(rows).subspan(rows.size() > 1 ? 1 : 0);
    for (size_t i = 0; i < names.size(); ++i) {
      const auto has_list = [&](const Row& row) {
        return i < row.cells.size() && value_of_cell(row.cells[i]).is_array();
      };
      const auto annotates = [&](const Row& row) { return i < row.cells.size() && is_annotation_cell(row.cells[i]); };
      if (names_words(names[i]) && most_rows(body, has_list)) return true;
      if (annotated && !holds_tags(body, i) && std::ranges::count_if(body, annotates) * 10 > std::ssize(body))
        return true;
    }
    return false;
  }

  bool has_word_rows(const TaggedRequest& request) const {
    const auto is_tag = [](const std::string& cell) { return parse_tag(trim_cell(cell)).has_value(); };
    // "東京 名詞,地名 B-LOC" is CoNLL, though each line has as many commas.
    const auto has_spaced_tag = [&](const std::string& cell) {
      const Cells parts = split_into_words(cell);
      return parts.size() > 1 && is_tag(parts.back());
    };
    if (most_cells(dialect.width - 1, has_spaced_tag)) return false;
    if (request.annotated) return true;
    const auto is_word = [](const std::string& cell) { return split_into_words(cell).size() <= 1; };
    const Cells& names = rows.front().cells;
    const auto word = static_cast<size_t>(std::ranges::find_if(names, names_words) - names.begin());
    if (word < names.size() && std::ranges::any_of(names, names_sentences)) return most_cells(word, is_word);
    return holds_tags(rows, dialect.width - 1) && most_cells(dialect.width - 2, is_word);
  }
};

std::optional<Row> next_table_row(Lookahead& lines, const Dialect& dialect, bool wait) {
  if ((!wait && !lines.ready()) || lines.peek() == nullptr) return std::nullopt;
  Row row = parse_row([&](size_t i) { return lines.peek(i); }, lines.line_number(), dialect);
  lines.drop(row.line_count);
  if (row.filled() == 0) row.cells.clear();
  return row;
}

std::unique_ptr<TaggedSource> open_word_table(Lookahead& lines, const Dialect& dialect, const std::string& format,
                                              const TaggedRequest& request) {
  const auto next = [&lines, dialect](bool wait) {
    std::optional<Row> row = next_table_row(lines, dialect, wait);
    if (!row) return row;
    Cells& cells = row->cells;
    for (std::string& cell : cells) {
      if (!is_blank(cell)) cell = std::string(trim_cell(cell));
    }
    while (cells.size() > dialect.width && cells.back().empty()) cells.pop_back();
    if (std::ranges::count(cells, "-DOCSTART-") > 0) cells.clear();
    return row;
  };
  return open_word_rows({.format = format + ", a word a row", .next = next}, lines, request);
}

/// The header; or for two columns without one, names that say which has the tags.
Cells take_names(Lookahead& lines, const TaggedTable& table, const InputOptions& options) {
  const Cells& first = table.rows.front().cells;
  Cells names(first.size());
  if (options.header.value_or(std::ranges::none_of(first, is_annotation_cell))) {
    for (std::optional<Row> row; !row || row->cells != first;) {
      row = next_table_row(lines, table.dialect, true);
      if (!row) break;
    }
    std::ranges::transform(first, names.begin(), trim_cell);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() || std::ranges::count(names, names[i]) > 1) names[i] = fmt::format("column_{}", i + 1);
  }
  return names;
}

std::unique_ptr<TaggedSource> open_sentence_table(Lookahead& lines, const TaggedTable& table, const std::string& format,
                                                  TaggedRequest request) {
  InputOptions& options = request.options;
  const Cells names = take_names(lines, table, options);
  if (options.text_column)
    options.text_column = names[find_columns(names, *options.text_column, "--text-column", lines.name())[0]];
  if (options.label_column && request.annotated)
    options.label_column = names[find_columns(names, *options.label_column, "--label-column", lines.name())[0]];
  const auto next = [&lines, names, dialect = table.dialect](bool wait) -> std::optional<JsonObject> {
    std::optional<Row> row;
    do {
      row = next_table_row(lines, dialect, wait);
    } while (row && row->cells.empty());
    if (!row) return std::nullopt;
    if (row->cells.size() != names.size()) {
      reject("{}: the row has {}, but the first has {}\nPut quotes around a cell that holds a {}.",
             lines.where(row->line), count_of(std::ssize(row->cells), "cell"), names.size(),
             delimiter_name(dialect.delimiter));
    }
    JsonObject object{.value = Json::object(), .line = row->line};
    for (size_t i = 0; i < names.size(); ++i) {
      // A text may be in brackets.
      const bool text =
          fold_name(names[i]) == "text" && !row->cells[i].starts_with("['") && !row->cells[i].starts_with("[\"");
      object.value[names[i]] = is_blank(row->cells[i]) ? Json()
                               : text                  ? Json(row->cells[i])
                                                       : value_of_cell(row->cells[i]);
    }
    return object;
  };
  return open_object_rows({format + ", a sentence a row", next}, lines, request);
}

}  // namespace

std::unique_ptr<TaggedSource> open_tagged_table(Lookahead& lines, const TaggedRequest& request) {
  const InputOptions& options = request.options;
  const std::optional<char> hinted = hinted_delimiter(lines.held().front());
  std::optional<char> stated = options.delimiter ? parse_delimiter(*options.delimiter) : hinted;
  if (lines.file().is_sheet()) stated = ',';
  for (const char delimiter : stated ? std::string(1, *stated) : std::string("\t,;")) {
    const TaggedTable table(lines, delimiter, hinted ? 1 : 0);
    if (delimiter == ' ' || !table.is_regular()) continue;
    const bool sentences = table.has_sentence_rows(request.annotated);
    // Tabs between a word's columns are CoNLL's.
    if (!sentences && delimiter == '\t' && (options.input_format != "table" || !request.annotated)) {
      if (hinted && request.annotated) lines.drop();
      return nullptr;
    }
    if (!sentences && !table.has_word_rows(request)) continue;
    if (hinted) lines.drop();
    const std::string format = fmt::format("table ({}), {}-separated", lines.description(), delimiter_name(delimiter));
    return sentences ? open_sentence_table(lines, table, format, request)
                     : open_word_table(lines, table.dialect, format, request);
  }
  return nullptr;
}

}  // namespace lockstep
