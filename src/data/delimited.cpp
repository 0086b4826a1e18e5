#include "data/delimited.h"

#include <algorithm>

#include "data/cells.h"
#include "io/line_reader.h"

namespace lockstep {
namespace {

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

size_t Row::filled() const { return cells.size() - std::ranges::count_if(cells, is_blank); }

Row parse_row(const LineAhead& lines, int64_t number, const Dialect& dialect) {
  return RowParser(lines, dialect).parse(number);
}

}  // namespace lockstep
