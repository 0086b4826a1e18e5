#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/gnn/config.h"
#include "models/gnn/layers.h"

namespace lockstep {

/// GraphSAGE layers with a ReLU between them, and a linear classifier. A node's input is its features, its row of a
/// table that the caller holds, or both.
class Sage {
 public:
  /// `dropout` is of the elements that each layer and the classifier read, and is keyed by node.
  Sage(const SageConfig& config, int64_t outputs, float dropout, Weights& weights);

  void set_classifier_bias(const std::vector<float>& bias);

  /// The last layer's output, [seeds, hidden] in fp32. `table_rows` has a row for each of `subgraph.inputs.nodes`, and
  /// is undefined where there is no table.
  Tensor vectors(const Subgraph& subgraph, const Tensor& table_rows) const;
  /// [seeds, outputs] in fp32. There is dropout where there is `step_rng`.
  Tensor logits(const Subgraph& subgraph, const Tensor& table_rows, const std::optional<Random>& step_rng) const;

 private:
  class Dropouts;

  Tensor encode(const Subgraph& subgraph, const Tensor& table_rows, const Dropouts& dropouts) const;
  Tensor dense_inputs(const Subgraph& subgraph, const Tensor& table_rows) const;

  SageConfig config_;
  Compute compute_;
  float dropout_;
  std::vector<std::unique_ptr<SageLayer>> layers_;
  Projection classifier_;
};

}  // namespace lockstep
