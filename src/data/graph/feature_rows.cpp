#include "data/graph/feature_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/column_names.h"
#include "data/graph/npy.h"

namespace lockstep {

FeatureRows::FeatureRows(const std::filesystem::path& path, const InputOptions& options)
    : rows_(path, NodeFile::features, options),
      node_column_(rows_.node_column({})),
      first_column_(node_column_ > 0 && rows_.header()[0].empty() ? 1 : 0) {}

bool FeatureRows::next() {
  if (!rows_.next()) {
    if (width_ == 0) reject("{}: no row has any features after its node", rows_.file().name());
    return false;
  }
  if (node().empty()) reject("{}: this row has no node\nRepair or remove it.", rows_.where());
  split_values();
  if (first_line_ == 0) settle_form();
  if (is_sparse_) {
    parse_sparse();
  } else if (first_line_ != 0) {
    parse_dense();
  }
  return true;
}

/// The values are the row's other cells, or a list within one cell.
void FeatureRows::split_values() {
  values_.clear();
  for (size_t column = first_column_; column < rows_.cells().size(); ++column) {
    if (column != node_column_) values_.push_back(rows_.cell(column));
  }
  if (values_.size() != 1) return;
  std::string_view list = values_[0];
  const bool bracketed = list.starts_with('[') && list.ends_with(']');
  if (bracketed) list = list.substr(1, list.size() - 2);
  // Commas part the values unless they may be decimal ones, as in `0,5` or `0,5 1,5`.
  const bool spaced = list.find(' ') != std::string_view::npos;
  const bool commas = bracketed || list.find('.') != std::string_view::npos ||
                      list.find(", ") != std::string_view::npos ||
                      (!spaced && (std::ranges::count(list, ',') > 1 || std::ranges::count(list, ':') > 1));
  if (!commas && !spaced && list.find(',') != std::string_view::npos && rows_.delimiter() != ';') {
    reject("{}: {} could be one number or two\nWrite a decimal point, or put a space between the values.",
           rows_.where(), quote(list));
  }
  const std::string_view separators = commas ? " ,\n" : " \n";
  values_.clear();
  for (size_t start = 0, end = 0; (start = list.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = list.find_first_of(separators, start);
    values_.push_back(list.substr(start, end - start));
  }
}

void FeatureRows::settle_form() {
  if (values_.empty()) {
    if (first_bare_.empty()) first_bare_ = rows_.where();
    return;
  }
  first_line_ = rows_.line();
  is_sparse_ = values_[0].find(':') != std::string_view::npos;
  if (is_sparse_) return;
  if (!first_bare_.empty())
    reject("{}: this row has no values, but line {} has {}", first_bare_, first_line_, values_.size());
  // Where the values are cells, most rows outvote a first one that is ragged.
  const bool in_cells = rows_.width() > first_column_ + 2;
  const size_t width = in_cells ? rows_.width() - first_column_ - 1 : values_.size();
  if (width > kMostFeatures) reject("{}: {} values are more than the limit of {}", rows_.where(), width, kMostFeatures);
  width_ = static_cast<int32_t>(width);
}

void FeatureRows::parse_dense() {
  if (std::ssize(values_) != width_) {
    reject("{}: this row has {}, but the others have {}\nGive every node as many, or write index:value pairs.",
           rows_.where(), count_of(std::ssize(values_), "value"), width_);
  }
  dense_.clear();
  for (const std::string_view text : values_) dense_.push_back(parse_value(text));
}

void FeatureRows::parse_sparse() {
  sparse_.clear();
  for (const std::string_view pair : values_) {
    const size_t colon = pair.find(':');
    const int64_t index = colon == std::string_view::npos ? -1 : parse_integer(pair.substr(0, colon)).value_or(-1);
    if (index < 0 || index >= kMostFeatures) {
      reject("{}: found {}, but expected index:value as on line {}, with an index from 0 to {}", rows_.where(),
             quote(pair), first_line_, kMostFeatures - 1);
    }
    sparse_.push_back({static_cast<int32_t>(index), parse_value(pair.substr(colon + 1))});
    width_ = std::max(width_, sparse_.back().index + 1);
  }
  std::ranges::sort(sparse_, {}, &SparseFeature::index);
  if (const auto twice = std::ranges::adjacent_find(sparse_, {}, &SparseFeature::index); twice != sparse_.end()) {
    reject("{}: the index {} occurs twice in this row\nKeep one.", rows_.where(), twice->index);
  }
}

float FeatureRows::parse_value(std::string_view text) const {
  std::optional<double> value = parse_number(text);
  if (!value) {
    std::string spelling = fold_name(text);
    if (spelling == "true" || spelling == "false") return spelling == "true" ? 1 : 0;
    // In `1,234` the comma may mark thousands, unless semicolons show a spreadsheet with decimal commas.
    const size_t comma = text.find(',');
    const bool thousands = comma + 4 == text.size() && !text.starts_with("0,") && !text.starts_with("-0,");
    if (comma != std::string_view::npos && (rows_.delimiter() == ';' || !thousands))
      value = parse_number((spelling = text).replace(comma, 1, "."));
  }
  if (!value || std::abs(*value) > std::numeric_limits<float>::max()) {
    reject(
        "{}: node {} has the feature {}, where a finite number was expected\nWrite a number such as 0 or 1234.5 there.",
        rows_.where(), quote(node()), quote(text));
  }
  return static_cast<float>(*value);
}

Cells FeatureRows::names() const {
  Cells names;
  for (size_t column = first_column_; column < rows_.header().size(); ++column) {
    if (column != node_column_) names.push_back(rows_.header()[column]);
  }
  return names;
}

Cells feature_names(const std::filesystem::path& path, const InputOptions& options) {
  return NpyMatrix::recognises(path) ? Cells() : FeatureRows(path, options).names();
}

}  // namespace lockstep
