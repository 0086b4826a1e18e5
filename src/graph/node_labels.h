#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "data/graph/node_rows.h"
#include "graph/node_ids.h"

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
  int64_t rows = 0;                       ///< Of data, in all the files.
  std::vector<std::string> descriptions;  ///< For the user, a line a file: its form and the columns chosen.

  std::span<const int32_t> of(int64_t example) const {
    return std::span(values).subspan(starts[example], starts[example + 1] - starts[example]);
  }
};

/// Reads files ("-": standard input) as one. Throws an InputError that names file and line for a node that is not in
/// `ids`, a missing label, or a node with two different labels without `options.multi_label`.
NodeLabels read_node_labels(std::span<const std::filesystem::path> files, const NodeIds& ids,
                            const InputOptions& options, const NodeColumns& trained = {});

}  // namespace lockstep
