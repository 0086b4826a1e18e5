#pragma once

#include <cstdint>
#include <span>

#include "data/graph/feature_rows.h"
#include "graph/node_ids.h"

namespace lockstep {

/// The nodes' features, dense or sparse, in the order of their file. A view of arrays that a Graph owns.
struct Features {
  static constexpr int32_t kNoRow = -1;

  int32_t width = 0;                     ///< 0 if the graph has no features.
  std::span<const int32_t> rows;         ///< [nodes]; kNoRow for a node that the file lacks, whose features are zero
  std::span<const float> values;         ///< If dense: [rows, width]
  std::span<const SparseFeature> pairs;  ///< If sparse.
  std::span<const int64_t> pair_starts;  ///< If sparse: [rows + 1]

  bool is_sparse() const { return !pair_starts.empty(); }
  /// A node's features that the file lists, by ascending index. Only if sparse.
  std::span<const SparseFeature> sparse(Node node) const;
  /// Fills `out`, [nodes.size(), width], from either form.
  void gather(std::span<const Node> nodes, std::span<float> out) const;
};

}  // namespace lockstep
