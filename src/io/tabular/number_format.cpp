#include "io/tabular/number_format.h"

#include <fmt/chrono.h>

#include <chrono>
#include <cmath>

#include "io/tabular/sheet.h"

namespace lockstep {
namespace {

bool is_date_code(std::string_view code) {
  if (code.starts_with("[h") || code.starts_with("[m") || code.starts_with("[s")) return false;  // A duration.
  for (size_t i = 0; i < code.size(); ++i) {
    const char letter = code[i];
    if (std::string_view("dmyhsDMYHS").find(letter) != std::string_view::npos) return true;
    if (letter == '\\' || letter == '_' || letter == '*') ++i;
    if (letter == '"' || letter == '[') i = std::min(code.find(letter == '"' ? '"' : ']', i + 1), code.size());
  }
  return false;
}

/// ECMA-376 part 1, section 18.8.30. Those from 27 to 36 and from 50 are East Asian.
bool is_date_id(int64_t id) {
  return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || id == 45 || id == 47 || (id >= 50 && id <= 58);
}

}  // namespace

NumberFormat::NumberFormat(int64_t id, std::string_view code, bool dates_from_1904)
    : date_(code.empty() ? is_date_id(id) : is_date_code(code)),
      from_1904_(dates_from_1904),
      digits_(code.size() < 32 && code.find_first_not_of('0') == std::string_view::npos ? code.size() : 0) {}

std::string NumberFormat::show(double value) const {
  using namespace std::chrono;
  constexpr double kLastDay = 2'958'465;
  if (!date_ || value < 0 || value > kLastDay) {
    const bool padded = value >= 0 && value == std::trunc(value);
    return fmt::format("{:0>{}}", shown_number(value), padded ? digits_ : 0);
  }
  // Excel counts a 29 February in 1900.
  const sys_days day_zero = from_1904_ ? 1904y / 1 / 1 : 1899y / 12 / (value < 60 ? 31 : 30);
  const sys_seconds time = day_zero + round<seconds>(duration<double, days::period>(value));
  if (value < 1) return fmt::format("{:%T}", time);
  return time == floor<days>(time) ? fmt::format("{:%F}", time) : fmt::format("{:%F %T}", time);
}

}  // namespace lockstep
