#include "report/history.h"

#include <cmath>

namespace lockstep {

std::optional<double> History::Row::at(size_t column) const {
  return column < values.size() && std::isfinite(values[column]) ? std::optional(values[column]) : std::nullopt;
}

const History::Row& History::add(const Json& line) {
  Row row{.event = line.value("event", ""), .step = line.value("step", int64_t{0})};
  add_numbers(line, "", row);
  return rows_.emplace_back(std::move(row));
}

void History::add_numbers(const Json& object, const std::string& prefix, Row& row) {
  for (const auto& [key, value] : object.items()) {
    const std::string name = prefix + key;
    if (value.is_object()) add_numbers(value, name + '/', row);
    if (!value.is_number() || name == "step") continue;
    const auto [place, is_new] = places_.emplace(name, columns_.size());
    if (is_new) columns_.push_back(name);
    row.values.resize(std::max(row.values.size(), place->second + 1), std::nan(""));
    row.values[place->second] = value.get<double>();
  }
}

std::vector<Point> History::series(std::string_view event, const std::string& column) const {
  std::vector<Point> points;
  const auto place = places_.find(column);
  if (place == places_.end()) return points;
  for (const Row& row : rows_) {
    const std::optional<double> value = row.at(place->second);
    if (value && row.event == event) points.emplace_back(static_cast<double>(row.step), *value);
  }
  return points;
}

}  // namespace lockstep
