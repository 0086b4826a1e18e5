#include "report/html/confusion_matrix.h"

#include <algorithm>
#include <cmath>

#include "report/html/html.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

constexpr std::string_view kNothing = "(none)";

/// A name cut to fit beside the matrix.
struct Heading {
  std::string html;
  double ems = 0;  ///< About how wide it is.
};

Heading heading_of(std::string_view name) {
  constexpr double kMostEms = 22;
  std::string text;
  double ems = 0;
  for (const char32_t code : code_points(name.empty() ? kNothing : name)) {
    const bool fits = ems < kMostEms;
    append_character(text, fits ? code : U'…');
    ems += code >= 0x1100 ? 1 : code >= 'A' && code <= 'Z' ? 0.75 : 0.58;
    if (!fits) break;
  }
  return {escape_html(text), ems};
}

/// Where the parts of the drawing lie.
struct MatrixLayout {
  double cell;
  double font;
  double left;
  double top;
  bool upright;  ///< Whether the columns' names fit without being turned.

  explicit MatrixLayout(const std::vector<Heading>& headings) {
    constexpr double kTitle = 24;
    cell = std::clamp(std::floor(620 / static_cast<double>(headings.size())), 12.0, 84.0);
    font = std::clamp(cell * 0.5, 9.0, 13.0);
    const double widest = std::ranges::max(headings, {}, &Heading::ems).ems * font;
    upright = widest < cell;
    left = kTitle + widest + 8;
    top = kTitle + (upright ? font : widest) + 8;
  }

  /// The middle of a column or a row.
  double x(size_t column) const { return left + ((static_cast<double>(column) + 0.5) * cell); }
  double y(size_t row) const { return top + ((static_cast<double>(row) + 0.5) * cell); }
};

std::string draw_headings(const std::vector<Heading>& headings, const MatrixLayout& at) {
  const double side = at.cell * static_cast<double>(headings.size());
  std::string svg =
      fmt::format(R"svg(<text class="axis middle" x="{:.0f}" y="9">predicted</text>)svg"
                  R"svg(<text class="axis middle" transform="translate(9 {:.0f})rotate(-90)">expected</text>)svg",
                  at.left + (side / 2), at.top + (side / 2));
  std::string grid;
  for (size_t i = 0; i <= headings.size(); ++i) {
    grid += fmt::format("M{:.1f} {:.1f}h{}M{:.1f} {:.1f}v{}", at.left, at.y(i) - (at.cell / 2), side,
                        at.x(i) - (at.cell / 2), at.top, side);
  }
  for (size_t i = 0; i < headings.size(); ++i) {
    svg += fmt::format(R"(<text class="end" x="{:.1f}" y="{:.1f}">{}</text>)", at.left - 6, at.y(i), headings[i].html);
    svg += at.upright
               ? fmt::format(R"(<text class="middle" x="{:.1f}" y="{:.1f}">)", at.x(i), at.top - at.font)
               : fmt::format(R"svg(<text transform="translate({:.1f} {:.1f})rotate(-90)">)svg", at.x(i), at.top - 6);
    svg += headings[i].html + "</text>";
  }
  return svg + fmt::format(R"(<path class="grid" d="{}"/>)", grid);
}

std::string draw_cell(size_t row, size_t column, int64_t count, double share, const std::string& title,
                      const MatrixLayout& at) {
  const double shade = 0.12 + (0.88 * std::sqrt(share));  // The root lets a rare confusion show.
  const std::string digits = std::to_string(count);
  const double font = std::min(at.font + 1, at.cell * 1.45 / std::max(static_cast<double>(digits.size()), 2.0));
  return fmt::format(
      R"(<g class="{}"><title>{}</title><rect x="{:.1f}" y="{:.1f}" width="{}" height="{}" fill-opacity="{:.2f}"/>)"
      R"(<text class="middle{}" x="{:.1f}" y="{:.1f}" font-size="{:.1f}">{}</text></g>)",
      row == column ? "right" : "wrong", title, at.x(column) - (at.cell / 2), at.y(row) - (at.cell / 2), at.cell,
      at.cell, shade, shade > 0.65 ? " light" : "", at.x(column), at.y(row), font, digits);
}

}  // namespace

std::string class_html(std::string_view name) { return escape_html(name.empty() ? kNothing : name); }

std::string draw_confusion(const Review::Confusion& confusion, const std::vector<std::string>& names) {
  std::vector<Heading> headings;
  std::map<std::string, size_t> places;
  for (const std::string& name : names) {
    places[name] = headings.size();
    headings.push_back(heading_of(name));
  }
  std::map<std::string, int64_t> totals;
  for (const auto& [pair, count] : confusion) totals[pair.first] += count;

  const MatrixLayout at(headings);
  std::string svg = draw_headings(headings, at);
  for (const auto& [pair, count] : confusion) {
    const auto& [expected, predicted] = pair;
    if (!places.contains(expected) || !places.contains(predicted)) continue;
    const std::string title = fmt::format("{} → {}: {}", class_html(expected), class_html(predicted), grouped(count));
    const double share = static_cast<double>(count) / static_cast<double>(totals[expected]);
    svg += draw_cell(places[expected], places[predicted], count, share, title, at);
  }
  return fmt::format(
      R"(<div class="wide"><svg class="matrix" viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" font-size="{2}" )"
      R"(role="img" aria-label="confusion matrix">{3}</svg></div>)"
      "\n",
      at.x(names.size()), at.y(names.size()), at.font, svg);
}

}  // namespace lockstep
