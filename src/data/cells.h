#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"

namespace lockstep {

/// Without white space at either end, no-break and ideographic spaces included.
std::string_view trim_cell(std::string_view text);

inline bool is_blank(std::string_view text) { return trim_cell(text).empty(); }

/// Digits, after a sign or none.
bool is_integer(std::string_view text);

/// An integer, or a number with an exponent or with a decimal point or comma.
bool is_number(std::string_view text);

/// Lists, tuples and dicts as Python or NumPy prints them, such as `[(0, 3, 'PER')]` or `['a' 'b']`, in JSON's syntax.
std::string python_as_json(std::string_view text);

/// A JSON value, or one that is written in that way; nothing for other text.
std::optional<Json> parse_python_value(std::string_view text);

/// The items of a list as JSON or Python writes it, `["a", "b"]` or `['a', 'b']` or `[1, 2]`; nothing for other text.
std::optional<std::vector<std::string>> parse_label_list(std::string_view text);

/// The trimmed parts between separators that are not empty.
std::vector<std::string> split_at(std::string_view text, char separator);
inline std::vector<std::string> split_at_commas(std::string_view text) { return split_at(text, ','); }

}  // namespace lockstep
