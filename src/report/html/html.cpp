#include "report/html/html.h"

#include <fmt/format.h>

#include <cmath>

#include "text/tokenizer/unicode.h"

namespace lockstep {

std::string escape_html(std::string_view text) {
  constexpr char32_t kControlPictures = 0x2400;
  std::string html;
  for (const char32_t code : code_points(text)) {
    if (std::u32string_view(U"&<>\"'").find(code) != std::u32string_view::npos) {
      html += fmt::format("&#{};", static_cast<int>(code));
    } else {
      append_character(html, code < ' ' && code != '\n' && code != '\t' ? kControlPictures + code : code);
    }
  }
  return html;
}

std::string grouped(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string measured(double value) {
  const double size = std::abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-3)) return fmt::format("{:.3g}", value);
  if (size >= 1000) return (value < 0 ? "-" : "") + grouped(std::llround(size));
  return fmt::format("{:.{}f}", value, size >= 100 ? 1 : size >= 10 ? 2 : 4);
}

}  // namespace lockstep
