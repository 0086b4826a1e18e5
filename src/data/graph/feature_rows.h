#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/graph/node_rows.h"

namespace lockstep {

/// Beyond this, an index is more likely a mistake than a feature, and the first layer's weights would not fit.
constexpr int32_t kMostFeatures = 1 << 24;

struct SparseFeature {
  int32_t index;
  float value;
};

/// The rows of a text file of node features, one at a time: a node, and then numbers or `index:value` pairs.
class FeatureRows {
 public:
  FeatureRows(const std::filesystem::path& path, const InputOptions& options);

  /// Moves to the next row; false at the end. Throws an InputError for a ragged dense row or a bad value.
  bool next();
  /// These three are valid until the next call of `next`. The row's values are in one form, and the other is empty.
  std::string_view node() const { return rows_.cell(node_column_); }
  std::span<const float> dense() const { return dense_; }
  std::span<const SparseFeature> sparse() const { return sparse_; }  ///< By ascending index.

  /// Of the rows so far.
  bool is_sparse() const { return is_sparse_; }
  int32_t width() const { return width_; }
  const NodeRows& rows() const { return rows_; }
  /// The header, less the node's column.
  Cells names() const;

 private:
  void split_values();
  void settle_form();
  void parse_dense();
  void parse_sparse();
  float parse_value(std::string_view text) const;

  NodeRows rows_;
  size_t node_column_;
  size_t first_column_;  ///< 1 where pandas has written its row numbers first, under no name.
  std::vector<std::string_view> values_;
  std::vector<float> dense_;
  std::vector<SparseFeature> sparse_;
  bool is_sparse_ = false;
  int32_t width_ = 0;
  int64_t first_line_ = 0;  ///< Of the row that settled the form; 0 before it.
  std::string first_bare_;  ///< Where a row before that one had no values.
};

/// The names of the values' columns, in order. Empty for a file with no header, and for .npy.
Cells feature_names(const std::filesystem::path& path, const InputOptions& options);

}  // namespace lockstep
