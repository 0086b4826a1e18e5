#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "data/graph/node_column.h"
#include "data/label_checks.h"

namespace lockstep {

/// Where a file's labels stand, so that a table of features can leave them out.
struct LabelColumns {
  std::vector<size_t> positions;
  Cells names;       ///< Of those, if the file has a header.
  size_t width = 0;  ///< Of the file.
};

/// The rows of a file of labels, as a node and the names of its labels. Rows with no label are counted and passed over.
class LabelRows {
 public:
  LabelRows(const std::filesystem::path& path, const InputOptions& options, const IsNode& is_node,
            const NodeColumns& trained = {});

  /// Moves to the next labelled row; false at the end. Throws an InputError that names file and line.
  bool next();
  std::string_view node() const { return rows_.cell(node_column_); }
  const Cells& labels() const { return labels_; }
  /// Whether a row so far had a list, or 0/1 columns, in place of one label.
  bool saw_list() const { return saw_list_; }

  const NodeRows& rows() const { return rows_; }
  LabelColumns label_columns() const;
  /// The header's names for the node and the label, as far as they can find those columns in another file.
  NodeColumns named_columns() const;
  /// For the user: the file's form and the columns chosen.
  std::string description() const;
  /// Of the rows so far.
  Accounting accounting() const;

 private:
  std::vector<size_t> stated_label_columns(const InputOptions& options, const NodeColumns& trained) const;
  std::vector<size_t> guess_label_columns();
  void detect_multi_hot();
  /// False for a row with no label.
  bool read_labels();
  bool read_cell(std::string_view cell);
  bool read_flags(std::span<const std::string> flags);

  NodeRows rows_;
  IsNode is_node_;
  bool multi_label_;
  bool single_label_;
  MissingLabels missing_;
  Accounting accounting_;
  size_t node_column_ = 0;
  std::vector<size_t> label_columns_;  ///< Empty where every cell after the node is a label.
  Cells flag_names_;                   ///< Where a row has a 0 or 1 for each label.
  Cells labels_;
  bool saw_list_ = false;
};

}  // namespace lockstep
