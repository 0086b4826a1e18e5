#pragma once

#include <cstdint>
#include <span>

#include "graph/node_ids.h"

namespace lockstep {

/// Whom each node hears from, as compressed rows. A view of arrays that a Graph owns. In a directed graph the edge
/// `a b` makes a a neighbour of b. No node is its own neighbour, or another's twice.
struct Adjacency {
  std::span<const Node> neighbours;  ///< Ascending within a row.
  std::span<const int64_t> starts;   ///< [nodes + 1]

  int64_t degree(Node node) const { return starts[node + 1] - starts[node]; }
  std::span<const Node> of(Node node) const { return neighbours.subspan(starts[node], degree(node)); }
};

/// What became of the rows of an edge list.
struct EdgeCounts {
  int64_t edges = 0;       ///< Distinct, and between two different nodes.
  int64_t duplicates = 0;  ///< In an undirected graph, `b a` repeats `a b`.
  int64_t self_loops = 0;
  int64_t isolated = 0;  ///< Nodes with no neighbour.
};

}  // namespace lockstep
