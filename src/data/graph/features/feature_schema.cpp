#include "data/graph/features/feature_schema.h"

#include <algorithm>
#include <functional>

namespace lockstep {

FeatureSchema FeatureSchema::from_json(const Json& stored, const std::string& where) {
  FeatureSchema schema{.sparse = json_field(stored, "sparse", false, where),
                       .indices = json_field(stored, "indices", std::vector<int32_t>(), where),
                       .node = json_field<std::string>(stored, "node", "", where),
                       .labels = json_field(stored, "labels", Cells(), where),
                       .file_width = json_field<size_t>(stored, "file_width", 0, where)};
  bool sound = std::ranges::adjacent_find(schema.indices, std::greater_equal()) == schema.indices.end();
  for (const Json& each : json_field(stored, "columns", Json::array(), where)) {
    const FeatureColumn& column = schema.columns.emplace_back(
        json_field<std::string>(each, "name", "", where), json_field<size_t>(each, "position", 0, where),
        json_field<int32_t>(each, "numbers", 0, where), json_field(each, "gaps", false, where),
        json_field(each, "categories", Cells(), where));
    sound &= column.position < schema.file_width && column.numbers >= 0 && column.numbers <= kMostFeatures &&
             (column.numbers > 0) == column.categories.empty() && (column.numbers > 0 || !column.gaps) &&
             std::ranges::is_sorted(column.categories);
  }
  if (!sound || schema.sparse != schema.columns.empty() || schema.width() > kMostFeatures) {
    reject("{}: the description of the features is damaged\nCopy the model's folder again.", where);
  }
  return schema;
}

Json FeatureSchema::to_json() const {
  Json stored{{"sparse", sparse}, {"node", node}, {"labels", labels}, {"file_width", file_width}, {"indices", indices}};
  for (const FeatureColumn& column : columns) {
    Json each{{"position", column.position}};
    if (!column.name.empty()) each["name"] = column.name;
    if (column.numbers > 0) each["numbers"] = column.numbers;
    if (column.gaps) each["gaps"] = true;
    if (!column.categories.empty()) each["categories"] = column.categories;
    stored["columns"].push_back(std::move(each));
  }
  return stored;
}

int64_t FeatureSchema::width() const {
  int64_t width = 0;
  for (const FeatureColumn& column : columns) width += column.width();
  return width;
}

}  // namespace lockstep
