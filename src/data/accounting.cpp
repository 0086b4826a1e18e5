#include "data/accounting.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep {

std::string Accounting::table() const {
  struct Line {
    std::string title;
    std::vector<std::string> items;
  };
  std::vector<Line> lines;
  const auto add = [&](const std::string& title, std::string item) {
    const auto found = std::ranges::find(lines, title, &Line::title);
    (found != lines.end() ? *found : lines.emplace_back(Line{.title = title})).items.push_back(std::move(item));
  };
  for (const Entry& entry : columns) add(entry.role, entry.column);
  std::ranges::stable_sort(lines, {},
                           [](const Line& line) { return std::pair(line.title == kUnused, line.title == kHarmless); });
  for (const auto& [reason, rows] : left_out) add("left out", count_of(rows, "row") + ' ' + reason);

  size_t width = 0;
  for (const Line& line : lines) width = std::max(width, line.title.size());
  std::string text;
  for (const Line& line : lines) {
    text += fmt::format("{}  {:{}}  {}", text.empty() ? "" : "\n", line.title, width, list_names(line.items, 12));
  }
  return text;
}

void Accounting::report(std::string_view file, const Log& log) const {
  if (const std::string text = table(); !text.empty()) log.note("{}", text);
  for (const std::string& warning : warnings) log.warn("{}: {}", file, warning);
}

std::string column_title(std::string_view name, size_t number) {
  return name.empty() ? fmt::format("column {}", number) : quote(name);
}

}  // namespace lockstep
