#pragma once

#include "options/declarations.h"

namespace lockstep {

struct GraphOptions {
  std::optional<std::string> edges;
  std::optional<std::string> features;
  bool directed = false;
  bool bipartite = false;
};

struct SageOptions {
  std::optional<int64_t> embedding_dim;
  int64_t hidden = 64;
  std::optional<std::string> samples;
  std::string aggregator = "mean";
};

OptionGroups node_options();

}  // namespace lockstep
