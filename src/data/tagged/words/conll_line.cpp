#include "data/tagged/words/conll_line.h"

#include <algorithm>

#include "data/cells.h"
#include "data/column_names.h"
#include "data/delimited.h"

namespace lockstep {
namespace {

Row split_at(char delimiter, const std::string& line, bool quoting) {
  return parse_row([&](size_t i) { return i == 0 ? &line : nullptr; }, 0, {.delimiter = delimiter, .quoting = quoting});
}

bool has_inner_tab(std::string_view line) { return line.find('\t') < line.find_last_not_of(" \t"); }

}  // namespace

ConllLine classify_conll_line(std::string_view line) {
  const std::string_view text = trim_cell(line);
  if (text.empty() || text.starts_with("-DOCSTART-")) return ConllLine::boundary;
  if (!text.starts_with("# ")) return ConllLine::word;
  const size_t equals = text.find(" =", 2);
  const bool pair = equals != std::string_view::npos && text.find('\t') > equals;
  return pair || text == "# newdoc" || text == "# newpar" ? ConllLine::comment : ConllLine::word;
}

std::vector<std::string> split_conll_line(const std::string& line, bool quoting) {
  const bool tabs = has_inner_tab(line);
  std::vector<std::string> cells = split_at(tabs ? '\t' : ' ', line, tabs && quoting).cells;
  for (std::string& cell : cells) {
    if (!is_blank(cell)) cell = std::string(trim_cell(cell));
  }
  cells.erase(std::remove_if(cells.begin() + 1, cells.end(), is_blank), cells.end());
  if (cells.front().empty()) {
    // Among characters one a line, a space is a word. Before a word and its tag, it is an indent.
    if (cells.size() > 2 && !tabs) {
      cells.erase(cells.begin());
    } else if (!tabs) {
      cells.front() = " ";
    }
  }
  return cells;
}

bool is_badly_quoted(const std::string& line) {
  return line.find('"') != std::string_view::npos && split_at('\t', line, true).quotes > Quotes::well_formed;
}

std::string_view tag_in_cell(std::string_view cell) {
  for (size_t start = 0, end = 0; cell.find('=', start) != std::string_view::npos; start = end + 1) {
    end = std::min(cell.find('|', start), cell.size());
    const std::string_view feature = cell.substr(start, end - start);
    const size_t equals = feature.find('=');
    const std::string key = fold_name(feature.substr(0, equals));
    if (equals != std::string_view::npos && (key == "ne" || key == "ner" || key == "name"))
      return feature.substr(equals + 1);
  }
  return cell;
}

}  // namespace lockstep
