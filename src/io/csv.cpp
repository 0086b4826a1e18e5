#include "io/csv.h"

namespace lockstep {

std::string csv_cell(std::string_view text, char delimiter) {
  // Tabs and semicolons too, since a spreadsheet may be set to split at any of them.
  if (text.find_first_of(std::string{delimiter, '"', '\n', '\r', '\t', ';'}) == std::string_view::npos)
    return std::string(text);
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace lockstep
