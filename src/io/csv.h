#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// `text` as a cell of a row that `delimiter`, a comma or a tab, parts: in quotes if need be, as in RFC 4180.
std::string csv_cell(std::string_view text, char delimiter);

}  // namespace lockstep
