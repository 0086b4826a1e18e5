#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/graph/features/feature_table.h"

namespace lockstep {

/// The rows of a text file of node features, one at a time, as numbers.
class FeatureRows {
 public:
  /// Without `request.trained`, this reads the whole file once, to learn its schema.
  FeatureRows(const std::filesystem::path& path, const FeatureRequest& request);

  /// Moves to the next row; false at the end. Throws an InputError for a ragged dense row or a bad value.
  bool next();
  /// These three are valid until the next call of `next`. The row's values are in one form, and the other is empty.
  std::string_view node() const { return table_.node(); }
  std::span<const float> dense() const { return dense_; }            ///< NaN stands for a missing number.
  std::span<const SparseFeature> sparse() const { return sparse_; }  ///< By ascending index.

  bool is_sparse() const { return schema_.sparse; }
  /// If sparse, of the rows so far.
  int32_t width() const { return width_; }
  const NodeRows& rows() const { return table_.rows(); }
  const FeatureSchema& schema() const { return schema_; }
  /// After the last row.
  Accounting accounting();

 private:
  void find_trained_columns();
  void read_numbers(const FeatureColumn& column);
  void read_category(const FeatureColumn& column);
  void read_sparse();

  FeatureTable table_;
  FeatureSchema schema_;
  bool numbers_only_;
  bool chosen_;  ///< By --feature-columns or by training, so that an unused column is no surprise.
  std::vector<float> dense_;
  std::vector<SparseFeature> sparse_;
  int32_t width_ = 0;
  int64_t unknown_ = 0;  ///< Categories or indices that training did not have.
  std::string first_unknown_;
};

}  // namespace lockstep
