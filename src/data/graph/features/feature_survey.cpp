#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "data/cells.h"
#include "data/graph/features/feature_table.h"

namespace lockstep {
namespace {

using CellKind = FeatureCells::Kind;

/// What one column holds.
class ColumnSurvey {
 public:
  void add(std::string_view cell, FeatureCells& cells, std::vector<float>& scratch) {
    scratch.clear();
    const CellKind kind = cells.read(cell, scratch);
    if (kind == CellKind::numbers && length_ == 0) length_ = std::ssize(scratch);
    ++(kind == CellKind::missing ? missing_ : kind == CellKind::word ? words_ : numbers_);
    if (keeps_values_ && !cell.empty() && values_.size() <= kMostCategories && !values_.contains(cell)) {
      values_.emplace(cell);
    }
  }

  /// What to go on with, after the first rows. A column of numbers needs no list of its values.
  ColumnSurvey restarted() const {
    ColumnSurvey fresh;
    fresh.keeps_values_ = words_ > 0 || numbers_ == 0;
    return fresh;
  }

  /// A stray word among numbers is a fault, but "4+" among rooms from 1 to 3 is a category.
  bool has_words() const {
    const bool few_values = values_.size() <= kFewValues && words_ >= 3 && filled() >= 4 * std::ssize(values_);
    return keeps_values_ && (words_ > numbers_ || few_values);
  }
  /// Names and remarks hardly repeat, and would tell nothing of another node.
  bool repeats() const {
    const int64_t distinct = std::ssize(values_);
    return distinct * 2 <= filled() || (values_.size() <= kFewValues && distinct < filled());
  }
  bool is_empty() const { return filled() == 0; }
  bool has_gaps() const { return missing_ > 0; }
  int64_t length() const { return std::max<int64_t>(length_, 1); }
  const std::set<std::string, std::less<>>& values() const { return values_; }

 private:
  static constexpr size_t kFewValues = 16;

  int64_t filled() const { return words_ + numbers_; }

  bool keeps_values_ = false;
  int64_t missing_ = 0;
  int64_t words_ = 0;
  int64_t numbers_ = 0;
  int64_t length_ = 0;
  std::set<std::string, std::less<>> values_;
};

/// Nothing where the indices are used densely enough to be the features' own numbers.
std::vector<int32_t> survey_indices(FeatureTable& table) {
  constexpr size_t kCheapWidth = 4096;
  std::vector<bool> occurs;
  for (std::vector<SparseFeature> pairs; table.next();) {
    table.read_pairs(pairs);
    if (!pairs.empty()) occurs.resize(std::max<size_t>(occurs.size(), pairs.back().index + 1));
    for (const SparseFeature& pair : pairs) occurs[pair.index] = true;
  }
  std::vector<int32_t> indices;
  for (int32_t index = 0; index < std::ssize(occurs); ++index) {
    if (occurs[index]) indices.push_back(index);
  }
  return occurs.size() > std::max(kCheapWidth, 2 * indices.size()) ? indices : std::vector<int32_t>();
}

std::vector<FeatureColumn> survey_columns(FeatureTable& table, const FeatureRequest& request) {
  const std::span<const size_t> positions = table.value_columns();
  std::vector<ColumnSurvey> surveys(positions.size());
  std::vector<float> scratch;
  for (size_t i = 0; i < positions.size(); ++i) {
    for (const Row& row : table.rows().sample()) surveys[i].add(cell_of(row, positions[i]), table.cells(), scratch);
    surveys[i] = surveys[i].restarted();
  }
  while (table.next()) {
    for (size_t i = 0; i < positions.size(); ++i)
      surveys[i].add(table.rows().cell(positions[i]), table.cells(), scratch);
  }

  const bool listed = request.form.feature_columns.has_value();
  std::vector<FeatureColumn> columns;
  for (size_t i = 0; i < positions.size(); ++i) {
    const ColumnSurvey& survey = surveys[i];
    FeatureColumn column{.name = table.names()[positions[i]], .position = positions[i]};
    if (request.numbers_only || !survey.has_words()) {
      if (survey.is_empty() && !request.numbers_only) continue;
      column.numbers = static_cast<int32_t>(std::min<int64_t>(survey.length(), kMostFeatures + int64_t{1}));
      column.gaps = survey.has_gaps() && !request.numbers_only;
    } else if (survey.values().size() <= kMostCategories && (listed || survey.repeats())) {
      column.categories.assign(survey.values().begin(), survey.values().end());
    } else if (listed) {
      reject(
          "--feature-columns: {} of {} has more than the limit of {} categories\nLeave it out, or merge the rare ones.",
          table.rows().column_name(column.position), table.rows().file().name(), kMostCategories);
    } else {
      continue;
    }
    columns.push_back(std::move(column));
  }
  return columns;
}

}  // namespace

FeatureSchema survey_features(FeatureTable table, const FeatureRequest& request) {
  FeatureSchema schema{.sparse = table.is_sparse(), .file_width = table.names().size()};
  const std::string& node = table.names()[table.node_column()];
  const bool by_number = node.empty() && table.node_column() > 0;
  schema.node = by_number ? std::to_string(table.node_column() + 1) : is_integer(node) ? "" : node;
  for (const size_t column : table.label_columns()) schema.labels.push_back(table.names()[column]);
  if (schema.sparse) {
    if (!request.numbers_only) schema.indices = survey_indices(table);
    return schema;
  }
  schema.columns = survey_columns(table, request);
  const std::string& file = table.rows().file().name();
  if (schema.columns.empty()) {
    reject("{}: no row has any features after its node{}\nExpected numbers, or words that repeat.{}", file,
           table.label_columns().empty() ? "" : ", beside its label",
           table.value_columns().empty() ? "" : " To use other words as categories, pass --feature-columns.");
  }
  if (schema.width() > kMostFeatures) {
    reject("{}: {} are more than the limit of {}", file, count_of(schema.width(), "feature"), kMostFeatures);
  }
  return schema;
}

}  // namespace lockstep
