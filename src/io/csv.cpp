#include "io/csv.h"

namespace lockstep {

std::string csv_cell(std::string_view text, char delimiter) {
  // A reader of CSV may take a tab or a semicolon for the delimiter.
  if (text.find_first_of(delimiter == '\t' ? "\"\n\r\t" : "\"\n\r\t,;") == std::string_view::npos)
    return std::string(text);
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace lockstep
