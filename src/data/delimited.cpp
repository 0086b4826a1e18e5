#include "data/delimited.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "io/line_reader.h"

namespace lockstep {
namespace {

struct NamedDelimiter {
  std::string_view name;
  char delimiter;
};

constexpr auto kDelimiters =
    std::to_array<NamedDelimiter>({{"tab", '\t'}, {"comma", ','}, {"semicolon", ';'}, {"space", ' '}, {"\\t", '\t'}});

char delimiter_of(std::string_view line) {
  line = trim_cell(line);
  // A line that starts with a quoted cell may have tabs within its quotes.
  bool quoted = false;
  size_t after_quoted = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '\t' && !quoted) return '\t';
    if (line[at] == '"' && line.starts_with('"')) quoted = !quoted;
    if (after_quoted == 0 && !quoted && line[at] != '"' && line.starts_with('"')) after_quoted = at;
  }
  if (quoted && line.find('\t') != std::string_view::npos) return '\t';
  if (after_quoted == 0 && line.starts_with('"')) return kNoDelimiter;
  const size_t mark = line.find_first_of(",;|", after_quoted);
  const size_t space = line.find(' ', after_quoted);
  if (mark == std::string_view::npos) return space == std::string_view::npos ? kNoDelimiter : ' ';
  // The mark lies within a later cell in `12 red,blue`, and in NetworkX's `a b {'x': 1, 'y': 2}`.
  const bool second_cell_first = space < mark && line.find_first_not_of(' ', space) < mark;
  const bool later = second_cell_first && (is_integer(line.substr(0, space)) || line.find(" {") < mark);
  return later ? ' ' : line[mark];
}

/// Typed by hand, with a tab in some rows and spaces in others, and the same number of words in all.
bool mixes_tabs_and_spaces(std::span<const std::string_view> lines) {
  const auto words = [](std::string_view line) {
    size_t count = 0;
    for (size_t at = 0; (at = line.find_first_not_of(" \t", at)) != std::string_view::npos;
         at = line.find_first_of(" \t", at))
      ++count;
    return count;
  };
  const auto is_spaced = [](std::string_view line) { return delimiter_of(line) == ' '; };
  const std::string_view first = trim_cell(lines.front());
  const bool may_be_title = !is_number(first.substr(0, first.find(' ')));
  return std::ranges::any_of(lines.subspan(may_be_title ? 1 : 0), is_spaced) &&
         std::ranges::all_of(lines, [&](std::string_view line) { return words(line) == words(lines.back()); });
}

class RowParser {
 public:
  RowParser(const LineAhead& lines, const Dialect& dialect) : lines_(lines), dialect_(dialect), rest_(*lines(0)) {}

  Row parse(int64_t number) {
    Row row{.line = number};
    while (true) {
      std::string& cell = row.cells.emplace_back();
      const Quotes quotes = dialect_.quoting ? take_quoted(cell) : Quotes::absent;
      if (quotes != Quotes::well_formed) {
        cell = plain_cell();
        rest_.remove_prefix(cell.size());
      }
      row.quotes = std::max(row.quotes, quotes);
      if (rest_.empty()) break;
      rest_.remove_prefix(1);
    }
    row.line_count = line_ + 1;
    return row;
  }

 private:
  std::string_view plain_cell() const { return rest_.substr(0, rest_.find(dialect_.delimiter)); }

  /// People type a space after a comma.
  std::string_view skip_padding(std::string_view text) const {
    while (dialect_.is_csv() && dialect_.delimiter != ' ' && text.starts_with(' ')) text.remove_prefix(1);
    return text;
  }

  bool is_whole_row(std::string_view line) const {
    return dialect_.width > 1 &&
           static_cast<size_t>(std::ranges::count(line, dialect_.delimiter)) + 1 >= dialect_.width;
  }

  /// Moves on only past a well-formed cell.
  Quotes take_quoted(std::string& cell) {
    std::string_view text = skip_padding(rest_);
    if (!text.starts_with('"')) return Quotes::absent;
    text.remove_prefix(1);
    size_t line = line_;
    while (true) {
      const size_t mark = text.find('"');
      cell += text.substr(0, mark);
      if (mark == std::string_view::npos) {
        const std::string* next = cell.size() < kLongestLine ? lines_(++line) : nullptr;
        if (next == nullptr) return Quotes::unclosed;
        if (is_whole_row(*next) && is_whole_row(*lines_(line_))) return Quotes::broken;
        cell += '\n';
        text = *next;
        continue;
      }
      text.remove_prefix(mark + 1);
      if (!text.starts_with('"')) break;
      cell += '"';
      text.remove_prefix(1);
    }
    text = skip_padding(text);
    if (!text.empty() && text.front() != dialect_.delimiter) {
      const std::string_view plain = plain_cell();
      const bool paired = line == line_ && std::ranges::count(plain, '"') % 2 == 0;
      return paired && !plain.ends_with('"') ? Quotes::within_text : Quotes::broken;
    }
    rest_ = text;
    line_ = line;
    return Quotes::well_formed;
  }

  const LineAhead& lines_;
  const Dialect& dialect_;
  std::string_view rest_;
  size_t line_ = 0;
};

}  // namespace

std::string delimiter_name(char delimiter) {
  const auto* known = std::ranges::find(kDelimiters, delimiter, &NamedDelimiter::delimiter);
  return known != kDelimiters.end() ? std::string(known->name) : quote(std::string(1, delimiter));
}

char parse_delimiter(const std::string& given) {
  const auto* known = std::ranges::find(kDelimiters, fold_name(given), &NamedDelimiter::name);
  if (known != kDelimiters.end()) return known->delimiter;
  if (given.size() == 1 && is_ascii(given) && given.find_first_of("\"\r\n") == std::string::npos) return given.front();
  reject("--delimiter: {} is not a delimiter\nGive one ASCII character, or tab, comma, semicolon or space.",
         quote(given));
}

std::optional<char> hinted_delimiter(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  const bool hint = line.size() >= 5 && fold_name(line.substr(0, 4)) == "sep=" &&
                    line.find_first_not_of(std::string{line[4], '"'}, 5) == std::string_view::npos;
  return hint ? std::optional(line[4]) : std::nullopt;
}

char delimiter_after_ids(std::span<const std::string_view> lines) {
  std::map<char, size_t> votes;
  char winner = kNoDelimiter;
  for (const std::string_view line : lines) {
    const char delimiter = delimiter_of(line);
    // A tie goes to the later line, since a title comes first.
    if (delimiter != kNoDelimiter && ++votes[delimiter] >= votes[winner]) winner = delimiter;
  }
  return winner == '\t' && mixes_tabs_and_spaces(lines) ? ' ' : winner;
}

size_t Row::filled() const { return cells.size() - std::ranges::count_if(cells, is_blank); }

Row parse_row(const LineAhead& lines, int64_t number, const Dialect& dialect) {
  return RowParser(lines, dialect).parse(number);
}

void split_plain(std::string_view line, char delimiter, bool runs, std::vector<std::string_view>& cells) {
  for (size_t start = 0, end = 0; start <= line.size(); start = ++end) {
    while (end < line.size() && line[end] != delimiter && !(runs && line[end] == '\t')) ++end;
    if (end > start || !runs) cells.push_back(line.substr(start, end - start));
  }
}

bool is_empty_row(const Row& row, const Dialect& dialect) {
  // With one column, `""` is how a writer tells an empty text from an empty line.
  return row.filled() == 0 && (dialect.delimiter != kNoDelimiter || row.quotes == Quotes::absent);
}

size_t common_width(std::span<const Row> rows, size_t least) {
  std::map<size_t, size_t> counts;
  for (const Row& row : rows) {
    if (row.cells.size() >= least) ++counts[row.cells.size()];
  }
  size_t width = 1;
  size_t most = 0;
  for (const Row& row : rows) {  // In file order, so that the earlier row wins a tie.
    if (counts[row.cells.size()] > most) most = counts[width = row.cells.size()];
  }
  return width;
}

}  // namespace lockstep
