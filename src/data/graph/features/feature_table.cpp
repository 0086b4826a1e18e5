#include "data/graph/features/feature_table.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

ColumnNames expected_names(const FeatureRequest& request) {
  ColumnNames names{request.form.node_column, request.form.label_column, request.form.feature_columns};
  if (request.trained && !request.trained->node.empty()) names.emplace_back(request.trained->node);
  return names;
}

/// A header such as `node features` names no single column.
Cells column_names(const NodeRows& rows) {
  const size_t below = rows.sample().empty() ? 0 : common_width(rows.sample());
  const size_t index_columns = !rows.header().empty() && rows.header()[0].empty() ? 1 : 0;
  const bool for_all = rows.header().size() <= 2 + index_columns && below > rows.header().size();
  const auto has_list = [](const Row& row) {
    return row.cells.size() == 2 && row.cells[1].find(' ') != std::string::npos;
  };
  const bool for_list = below == 2 && rows.header().size() > 3 && std::ranges::all_of(rows.sample(), has_list);
  return !rows.header().empty() && (for_all || for_list) ? Cells(below) : rows.names();
}

}  // namespace

FeatureTable::FeatureTable(const std::filesystem::path& path, const FeatureRequest& request)
    : rows_(open_node_file(path, NodeFile::features, request.form), NodeFile::features, request.form, request.is_node,
            expected_names(request)),
      cells_(rows_.delimiter(), false),
      names_(column_names(rows_)) {
  if (!request.numbers_only) find_label_columns(request);
  // The flag was given for the labels, so a number counts only where this file is laid out as that one.
  std::optional<std::string> given = request.form.node_column;
  const bool alike = request.holds_labels || (names_.size() > 2 && names_.size() == request.labels.width);
  if (given && is_integer(*given) && !alike) given.reset();
  if (!rows_.find_column(given) && request.trained && !request.trained->node.empty()) given = request.trained->node;
  node_column_ =
      choose_node_column(rows_, given, label_columns_, request.numbers_only ? IsNode() : request.is_node, accounting_);
  node_column_ = std::min(node_column_, names_.size() - 1);
  std::erase(label_columns_, node_column_);
  choose_value_columns(request);
  sparse_ = starts_with_pairs();
  cells_ = FeatureCells(rows_.delimiter(), value_columns_.size() == 1);
}

void FeatureTable::find_label_columns(const FeatureRequest& request) {
  const LabelColumns& labels = request.labels;
  const bool headed = !rows_.header().empty();
  const bool alike = !headed && labels.names.empty() && labels.width > 2 && labels.width == names_.size();
  if (request.holds_labels || alike) label_columns_ = labels.positions;
  std::erase_if(label_columns_, [&](size_t column) { return column >= names_.size(); });
  if (request.holds_labels && !label_columns_.empty()) return;
  if (!headed && !alike && !request.trained && ends_in_classes(rows_.sample(), names_.size())) {
    label_columns_ = {names_.size() - 1};
  }
  const Cells& names = request.trained ? request.trained->labels : labels.names;
  for (size_t column = 0; headed && column < names_.size(); ++column) {
    const std::string folded = fold_name(names_[column]);
    const bool named = !folded.empty() && std::ranges::count(names, folded, fold_name) > 0;
    if (named || (!request.trained && is_plain_label_name(folded))) label_columns_.push_back(column);
  }
}

void FeatureTable::choose_value_columns(const FeatureRequest& request) {
  const std::string& file = rows_.file().name();
  listed_ = request.form.feature_columns && !request.trained;
  if (listed_) {
    value_columns_ = find_columns(names_, *request.form.feature_columns, "--feature-columns", file);
    std::ranges::sort(value_columns_);
    for (const size_t column : value_columns_) {
      const bool label = request.holds_labels && std::ranges::count(label_columns_, column) > 0;
      if (label || column == node_column_) {
        reject("--feature-columns: {} of {} holds the {}, and so can't be a feature", rows_.column_name(column), file,
               label ? "labels" : "nodes");
      }
      std::erase(label_columns_, column);
    }
    return;
  }
  for (size_t column = 0; column < names_.size(); ++column) {
    const bool headed = column == 0 && !rows_.header().empty();
    const bool index = headed && (request.numbers_only ? rows_.header()[0].empty() : is_index_name(rows_.header()[0]));
    if (column != node_column_ && !index && std::ranges::count(label_columns_, column) == 0) {
      value_columns_.push_back(column);
    }
  }
}

/// Under a header, one column of times such as `12:30` is no list of pairs.
bool FeatureTable::starts_with_pairs() const {
  for (const Row& row : rows_.sample()) {
    std::vector<std::string_view> values;
    values.reserve(value_columns_.size());
    for (const size_t column : value_columns_) values.push_back(cell_of(row, column));
    std::erase(values, "");
    if (values.empty()) continue;
    const auto has_colon = [](std::string_view value) { return value.find(':') != std::string_view::npos; };
    const std::string_view index = values[0].substr(0, values[0].find(':'));
    const bool pair = has_colon(values[0]) && is_integer(index.substr(index.starts_with('[') ? 1 : 0));
    return pair && (rows_.header().empty() || std::ranges::all_of(values, has_colon));
  }
  return names_.size() == 1;  // Only a sparse row can be its node alone.
}

bool FeatureTable::next() {
  if (!rows_.next()) return false;
  if (node().empty()) reject("{}: this row has no node\nRepair or remove it.", rows_.where());
  // An editor may have taken the tab from the end of a row with no label.
  const bool label_cut =
      std::ranges::count(label_columns_, names_.size() - 1) > 0 && rows_.has_width(names_.size() - 1);
  if (sparse_ || label_cut || rows_.has_width(names_.size())) return true;
  const int64_t values = std::ssize(rows_.cells()) - 1;
  reject("{}: this row has {}, but the others have {}\nGive every node as many, or write index:value pairs.",
         rows_.where(), values == 0 ? "no values" : count_of(values, "value"), names_.size() - 1);
}

void FeatureTable::read_pairs(std::vector<SparseFeature>& pairs) {
  pairs.clear();
  for (size_t column = 0; column < rows_.cells().size(); ++column) {
    const bool value = column < names_.size() ? std::ranges::binary_search(value_columns_, column) : !listed_;
    if (!value) continue;
    const std::vector<std::string_view>* items = cells_.split(rows_.cell(column));
    for (const std::string_view pair : items != nullptr ? std::span(*items) : rows_.cells().subspan(column, 1)) {
      const size_t colon = pair.find(':');
      const int64_t index = colon == std::string_view::npos ? -1 : parse_integer(pair.substr(0, colon)).value_or(-1);
      if (index < 0 || index >= kMostFeatures) {
        reject("{}: found {}, but expected index:value as in the first rows, with an index from 0 to {}", rows_.where(),
               quote(pair), kMostFeatures - 1);
      }
      const std::optional<float> number = cells_.number(pair.substr(colon + 1));
      if (!number) {
        reject("{}: node {} has the feature {}, where a finite number was expected\nLeave out a value that is missing.",
               rows_.where(), quote(node()), quote(pair));
      }
      pairs.push_back({static_cast<int32_t>(index), *number});
    }
  }
  std::ranges::sort(pairs, {}, &SparseFeature::index);
  if (const auto twice = std::ranges::adjacent_find(pairs, {}, &SparseFeature::index); twice != pairs.end()) {
    reject("{}: the index {} occurs twice in this row\nKeep one.", rows_.where(), twice->index);
  }
}

}  // namespace lockstep
