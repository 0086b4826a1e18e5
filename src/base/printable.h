#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// `text` with all that a terminal would obey written as an escape, such as `\x1b` or `\u202e`: control characters,
/// those that reorder a line for right-to-left scripts, and bytes that are not UTF-8. Line feeds and tabs stay.
/// Compact JSON stays JSON, of the same value, so `json_line` passes through this as the log does.
std::string printable(std::string_view text);

}  // namespace lockstep
