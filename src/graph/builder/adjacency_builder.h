#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "graph/adjacency.h"
#include "graph/builder/id_collector.h"
#include "io/cache.h"

namespace lockstep {

/// Turns edges into compressed rows, in time linear in their number and at most 16 bytes of memory for each.
class AdjacencyBuilder {
 public:
  explicit AdjacencyBuilder(bool directed) : directed_(directed) {}

  void add(IdCode source, IdCode target);

  /// Writes the two arrays of Adjacency as sections. Once.
  EdgeCounts write(Node nodes, const std::function<Node(IdCode)>& node_of, CacheWriter& cache, const Log& log);

 private:
  struct Arc {
    uint32_t from;
    uint32_t to;
  };
  using Arcs = std::vector<Arc>;

  std::vector<Arcs> deal_into_bands(Node nodes, const std::function<Node(IdCode)>& node_of);

  bool directed_;
  std::vector<Arcs> blocks_;  ///< Several, so that growing copies nothing and each can be freed once it is dealt.
  int64_t added_ = 0;
  int64_t self_loops_ = 0;
};

}  // namespace lockstep
