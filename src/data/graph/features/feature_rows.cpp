#include "data/graph/features/feature_rows.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "data/column_names.h"

namespace lockstep {

FeatureRows::FeatureRows(const std::filesystem::path& path, const FeatureRequest& request)
    : table_(path, request),
      numbers_only_(request.numbers_only),
      chosen_(request.trained || request.form.feature_columns) {
  if (request.trained && request.trained->sparse == table_.is_sparse()) {
    schema_ = *request.trained;
    if (!schema_.sparse) find_trained_columns();
  } else {
    schema_ = survey_features(FeatureTable(path, request), request);
  }
  width_ = static_cast<int32_t>(schema_.sparse ? std::ssize(schema_.indices) : schema_.width());
}

/// By name where the file has all the names, and else by place, unless a name that it has says otherwise.
void FeatureRows::find_trained_columns() {
  std::vector<FeatureColumn>& columns = schema_.columns;
  const std::span<const size_t> values = table_.value_columns();
  std::multimap<std::string, size_t> places;
  for (const size_t at : values) {
    if (!table_.names()[at].empty()) places.emplace(table_.names()[at], at);
  }
  std::vector<std::optional<size_t>> found;
  for (const FeatureColumn& column : columns) {
    const auto place = places.lower_bound(column.name);
    found.push_back(place != places.end() && place->first == column.name ? std::optional(places.extract(place).mapped())
                                                                         : std::nullopt);
  }
  const auto lacking = std::ranges::find(found, std::optional<size_t>()) - found.begin();
  const bool in_order = values.size() == columns.size();
  const bool as_before = table_.names().size() == schema_.file_width;
  bool fits = in_order || as_before;
  for (size_t i = 0; i < columns.size(); ++i) {
    const size_t place = in_order ? values[i] : columns[i].position;
    fits &= found[i].value_or(place) == place && place != table_.node_column();
    columns[i].position = found[i].value_or(place);
  }
  if (lacking == std::ssize(found)) return;
  const std::string& file = rows().file().name();
  const std::string& name = columns[lacking].name;
  if (name.empty() || rows().header().empty()) {
    if (fits) return;
    reject("{}: found {}, but the model was trained on {} from {}", file, count_of(std::ssize(values), "column"),
           count_of(schema_.width(), "feature"), count_of(std::ssize(columns), "column"));
  }
  if (!fits) reject("{}: the model was trained with the feature {}, which this file lacks", file, quote(name));
  table_.accounting().warn("{} is read as the feature {} of training, by its place",
                           rows().column_name(columns[lacking].position), quote(name));
}

bool FeatureRows::next() {
  if (!table_.next()) {
    if (width_ == 0) reject("{}: no row has any features after its node", rows().file().name());
    return false;
  }
  dense_.clear();
  for (const FeatureColumn& column : schema_.columns) {
    column.numbers > 0 ? read_numbers(column) : read_category(column);
  }
  if (schema_.sparse) read_sparse();
  return true;
}

void FeatureRows::read_numbers(const FeatureColumn& column) {
  const std::string_view cell = rows().cell(column.position);
  const int64_t before = std::ssize(dense_);
  const FeatureCells::Kind kind = table_.cells().read(cell, dense_);
  const bool missing = kind == FeatureCells::Kind::missing;
  if (missing) dense_.resize(before + column.numbers, NAN);
  if (kind == FeatureCells::Kind::ambiguous) {
    reject("{}: {} could be one number or two\nWrite a decimal point, or put a space between the values.",
           rows().where(), quote(cell));
  }
  const auto is_gap = [](float value) { return std::isnan(value); };
  if (std::ssize(dense_) == before || (numbers_only_ && std::any_of(dense_.begin() + before, dense_.end(), is_gap))) {
    reject(
        "{}: node {} has the feature {} in {}, where a finite number was expected\n"
        "Write a number such as 0 or 1234.5 there{}.",
        rows().where(), quote(node()), quote(cell), rows().column_name(column.position),
        numbers_only_ ? "" : ", or nothing if it is missing. --feature-columns chooses the columns to train on");
  }
  if (std::ssize(dense_) - before != column.numbers) {
    reject("{}: this row has {} in {}, but the others have {}\nGive every node as many, or write index:value pairs.",
           rows().where(), count_of(std::ssize(dense_) - before, "value"), rows().column_name(column.position),
           column.numbers);
  }
  if (column.gaps) dense_.push_back(missing ? 1 : 0);
}

void FeatureRows::read_category(const FeatureColumn& column) {
  const std::string_view cell = rows().cell(column.position);
  const size_t before = dense_.size();
  dense_.resize(before + column.categories.size());
  const auto found = std::lower_bound(column.categories.begin(), column.categories.end(), cell);
  if (found != column.categories.end() && *found == cell) {
    dense_[before + (found - column.categories.begin())] = 1;
  } else if (!is_missing_value(cell) && unknown_++ == 0) {
    first_unknown_ = fmt::format("{} in {}", quote(cell), rows().column_name(column.position));
  }
}

void FeatureRows::read_sparse() {
  table_.read_pairs(sparse_);
  if (schema_.indices.empty()) {
    if (!sparse_.empty()) width_ = std::max(width_, sparse_.back().index + 1);
    return;
  }
  size_t kept = 0;
  for (const auto [index, value] : sparse_) {
    const auto found = std::ranges::lower_bound(schema_.indices, index);
    if (found != schema_.indices.end() && *found == index) {
      sparse_[kept++] = {static_cast<int32_t>(found - schema_.indices.begin()), value};
    } else if (unknown_++ == 0) {
      first_unknown_ = fmt::format("the index {}", index);
    }
  }
  sparse_.resize(kept);
}

Accounting FeatureRows::accounting() {
  std::vector<std::string_view> roles(table_.names().size());
  if (schema_.sparse) {
    for (const size_t column : table_.value_columns()) roles[column] = "index:value pairs";
  }
  for (const size_t column : table_.label_columns()) roles[column] = "label, so not a feature";
  for (const FeatureColumn& column : schema_.columns) {
    roles[column.position] = column.numbers == 0 ? "categories" : column.gaps ? "numbers, some missing" : "numbers";
  }
  roles[table_.node_column()] = "node";
  Accounting accounting = table_.accounting();
  if (const Cells unused = rows().account(roles, accounting); !unused.empty() && !chosen_) {
    accounting.warn("no feature comes from {}: such text has too many different values\nChoose with --feature-columns.",
                    list_names(unused));
  }
  if (unknown_ > 0) {
    accounting.warn("{} did not occur in training, such as {}; each counts as missing", count_of(unknown_, "value"),
                    first_unknown_);
  }
  return accounting;
}

}  // namespace lockstep
