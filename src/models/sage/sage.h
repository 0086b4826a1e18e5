#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "models/sage/config.h"
#include "models/sage/layers.h"

namespace lockstep {

/// All that GraphSAGE reads of the graph for some seed nodes. Making one touches no tensor, so any thread may.
struct Subgraph : Neighbourhood {
  std::vector<float> dense_features;  ///< [nodes, features], if they are dense
  SparseMatrix sparse_features;       ///< A row for each node, if they are sparse.

  /// `noise` is the step's in training. Without it, the sample is the same at every call.
  static Subgraph around(std::span<const Node> seeds, const Graph& graph, const NeighbourSampling& sampling,
                         const std::optional<Random>& noise);
};

/// Each is keyed by the node, so it is the same wherever the node occurs in a step.
struct SageDropout {
  float elements = 0;  ///< Of the input of each layer, and of the classifier.
  /// Of a node's whole input. Otherwise the model learns the labelled nodes by heart, and little from their neighbours.
  float nodes = 0;
};

/// GraphSAGE layers with a ReLU between them, and a linear classifier. A node's input is its features, its row of a
/// table that the caller holds, or both.
class Sage {
 public:
  Sage(const SageConfig& config, int64_t outputs, SageDropout dropout, Weights& weights);

  void set_classifier_bias(const std::vector<float>& bias);

  /// The last layer's output, [seeds, hidden] in fp32. `table_rows` has a row for each of the subgraph's nodes, and is
  /// undefined where there is no table.
  Tensor vectors(const Subgraph& subgraph, const Tensor& table_rows) const;
  /// [seeds, outputs] in fp32. There is dropout where there is `noise`.
  Tensor logits(const Subgraph& subgraph, const Tensor& table_rows, const std::optional<Random>& noise) const;

 private:
  class Dropouts;

  Tensor encode(const Subgraph& subgraph, const Tensor& table_rows, const Dropouts& dropouts) const;
  Tensor dense_inputs(const Subgraph& subgraph, const Tensor& table_rows) const;

  SageConfig config_;
  Compute compute_;
  SageDropout dropout_;
  std::vector<std::unique_ptr<SageLayer>> layers_;
  Projection classifier_;
};

}  // namespace lockstep
