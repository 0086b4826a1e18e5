#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "data/graph/features/feature_cells.h"
#include "data/graph/features/feature_schema.h"
#include "data/graph/label_rows.h"

namespace lockstep {

struct SparseFeature {
  int32_t index;
  float value;
};

/// What is known of a text file of features before it is read.
struct FeatureRequest {
  InputOptions form;
  IsNode is_node;                        ///< By the edges.
  LabelColumns labels;                   ///< Of the training file.
  bool holds_labels = false;             ///< This is the training file.
  std::optional<FeatureSchema> trained;  ///< For a file that is given to a trained model.
  /// For a model with no schema: every column but the node's is a feature, and each value must be a number.
  bool numbers_only = false;
};

/// The rows of a text file of features, with the roles of its columns. Every fault is an InputError.
class FeatureTable {
 public:
  FeatureTable(const std::filesystem::path& path, const FeatureRequest& request);

  /// Moves to the next row; false at the end. Throws for a row with no node, and for a ragged dense one.
  bool next();
  std::string_view node() const { return rows_.cell(node_column_); }
  /// Parses the row of a sparse file, by ascending index.
  void read_pairs(std::vector<SparseFeature>& pairs);

  const NodeRows& rows() const { return rows_; }
  FeatureCells& cells() { return cells_; }
  /// Whether the values are `index:value` pairs, in rows of any length.
  bool is_sparse() const { return sparse_; }
  /// Of each column; empty where the header gives none.
  const Cells& names() const { return names_; }
  size_t node_column() const { return node_column_; }
  std::span<const size_t> label_columns() const { return label_columns_; }
  /// Those of --feature-columns, or else all but the node's, the labels' and an index.
  std::span<const size_t> value_columns() const { return value_columns_; }
  Accounting& accounting() { return accounting_; }

 private:
  void find_label_columns(const FeatureRequest& request);
  void choose_value_columns(const FeatureRequest& request);
  bool starts_with_pairs() const;

  NodeRows rows_;
  FeatureCells cells_;
  Accounting accounting_;
  Cells names_;
  size_t node_column_ = 0;
  std::vector<size_t> label_columns_;
  std::vector<size_t> value_columns_;
  bool listed_ = false;  ///< By --feature-columns.
  bool sparse_ = false;
};

/// Reads all of `table` to learn its columns' kinds and categories, or the indices that occur.
FeatureSchema survey_features(FeatureTable table, const FeatureRequest& request);

}  // namespace lockstep
