#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

enum class ConllLine {
  word,
  boundary,  ///< White space, or `-DOCSTART-`.
  comment,   ///< CoNLL-U's `# key = value`.
};

ConllLine classify_conll_line(std::string_view line);

/// Splits at tabs if the line has any between its cells, else at runs of spaces. Only the first cell can be blank.
/// With `quoting`, a tab-separated cell in a spreadsheet's quotes loses them.
std::vector<std::string> split_conll_line(const std::string& line, bool quoting);

/// Whether a cell of the line starts with a quote that no spreadsheet would have written.
bool is_badly_quoted(const std::string& line);

/// The tag among CoNLL-U's features, as in `SpaceAfter=No|NE=B-PER`; else the whole cell.
std::string_view tag_in_cell(std::string_view cell);

}  // namespace lockstep
