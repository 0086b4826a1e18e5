#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lockstep {

/// The number that all of `text` spells, in any locale. Nothing for infinity, NaN, or a value out of range.
std::optional<double> parse_number(std::string_view text);
std::optional<int64_t> parse_integer(std::string_view text);

/// `count` / `unit`, rounded up.
constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

}  // namespace lockstep
