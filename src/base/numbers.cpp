#include "base/numbers.h"

#include <charconv>
#include <cmath>

namespace lockstep {
namespace {

template <typename T>
std::optional<T> parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

std::optional<double> parse_number(std::string_view text) { return parse<double>(text); }
std::optional<int64_t> parse_integer(std::string_view text) { return parse<int64_t>(text); }

}  // namespace lockstep
