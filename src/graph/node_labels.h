#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace lockstep {

/// Labelled nodes. Each node is one example, however many rows it had, in the order first seen.
struct NodeLabels {
  struct Label {
    std::string name;
    std::string where;  ///< "file:line" of its first use, for a message.
  };

  std::vector<Node> nodes;      ///< [examples]; never empty
  std::vector<int64_t> starts;  ///< [examples + 1]
  std::vector<int32_t> values;  ///< Indices into `labels`; example i has values[starts[i], starts[i + 1]), ascending
  std::vector<Label> labels;    ///< Distinct, in the order first seen.
  /// Under --multi-label, or where labels came as lists. Otherwise every example has exactly one.
  bool several_labels = false;
  int64_t rows = 0;     ///< That have a label, in all the files.
  NodeColumns columns;  ///< As the first file's header names them.
  Cells unused;         ///< The titles of the last file's other columns.

  std::span<const int32_t> of(int64_t example) const {
    return std::span(values).subspan(starts[example], starts[example + 1] - starts[example]);
  }
  /// The examples of each label.
  LabelCounts counts() const;
};

/// Where the labels of `file` stand, as far as that shows with no graph. Nothing for a pipe, which can't be read twice.
LabelColumns find_label_columns(const std::filesystem::path& file, const InputOptions& options);

/// Reads files ("-": standard input) as one, and tells `log` what they had. Rows with no label are passed over. Throws
/// an InputError that names file and line for a node that is not in the graph, or a node with two different labels
/// without `options.multi_label`.
NodeLabels read_node_labels(std::span<const std::filesystem::path> files, const Graph& graph,
                            const InputOptions& options, const Log& log, const NodeColumns& trained = {});

/// The title of a column of features that equals the label at every one of many labelled nodes, if there is one.
std::optional<std::string> find_label_among_features(const NodeLabels& labels, const Graph& graph);

}  // namespace lockstep
