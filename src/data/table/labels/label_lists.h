#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

constexpr std::string_view kFastTextPrefix = "__label__";

/// The labels of a cell that can only be a collection of them: a list as JSON, Python or NumPy writes it, a tuple or a
/// set of strings, Label Studio's {"choices": [...]}, spaCy's {"a": 1, "b": 0}, or several of fastText's `__label__a`.
std::optional<std::vector<std::string>> parse_labels(std::string_view cell);

/// 0 or 1, false or true.
std::optional<bool> parse_bit(std::string_view cell);

}  // namespace lockstep
