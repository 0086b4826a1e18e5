#include "models/sage/sage.h"

#include "ops/dropout_hash.h"
#include "ops/sparse.h"

namespace lockstep {
namespace {

std::vector<std::unique_ptr<SageLayer>> make_layers(const SageConfig& config, Weights& weights) {
  InputWidths inputs{.dense = config.embedding_dim};
  (config.sparse_features ? inputs.sparse : inputs.dense) += config.features;
  std::vector<std::unique_ptr<SageLayer>> layers;
  for (size_t layer = 0; layer < config.samples.size(); ++layer) {
    layers.push_back(aggregator_named(config.aggregator)
                         .make_layer(weights, fmt::format("layers.{}", layer), inputs, config.hidden));
    inputs = {.dense = config.hidden};
  }
  return layers;
}

/// A row for each seed, and filler up to `round_rows` of them.
SparseMatrix pick_seeds(const Subgraph& subgraph) {
  SparseMatrix picks;
  for (const int32_t seed : subgraph.seeds) {
    picks.add(seed);
    picks.end_row();
  }
  picks.pad_to(round_rows(picks.rows()));
  return picks;
}

}  // namespace

Subgraph Subgraph::around(std::span<const Node> seeds, const Graph& graph, const NeighbourSampling& sampling,
                          const std::optional<Random>& noise) {
  Subgraph subgraph{sample_neighbourhood(graph.adjacency(), seeds, sampling, noise.value_or(Random())("neighbours"))};
  const Features& features = graph.features();
  if (features.is_sparse()) {
    for (const Node node : subgraph.nodes) {
      for (const auto [index, value] : features.sparse(node)) subgraph.sparse_features.add(index, value);
      subgraph.sparse_features.end_row();
    }
  } else {
    subgraph.dense_features.resize(subgraph.nodes.size() * features.width);
    features.gather(subgraph.nodes, subgraph.dense_features);
  }
  return subgraph;
}

/// The dropout of one forward pass. Every layer's rows are the first of the subgraph's nodes, so one list names them.
class Sage::Dropouts {
 public:
  Dropouts() = default;
  Dropouts(SageDropout rates, Random noise, const Subgraph& subgraph, const Compute& compute)
      : rate_(rates.elements), node_rate_(rates.nodes), key_(noise("dropout")) {
    if (rate_ == 0) return;
    std::vector<int64_t> nodes(subgraph.nodes.begin(), subgraph.nodes.end());
    nodes.resize(round_rows(std::ssize(nodes)));
    nodes_ = compute.tensor(nodes);
  }

  /// For `x` as the input of a layer; the classifier counts as the one after the last.
  Dropout before(size_t layer, const Tensor& x) const {
    if (rate_ == 0 || !x.defined()) return {};
    return {rate_, key_(layer), nodes_.narrow(0, 0, x.size(0))};
  }

  /// What each node's whole input is multiplied by; nothing if none is dropped.
  std::vector<float> node_factors(const Subgraph& subgraph) const {
    if (node_rate_ == 0) return {};
    const Random key = key_("nodes");
    const float gain = 1 / (1 - node_rate_);
    std::vector<float> factors(subgraph.nodes.size());
    std::ranges::transform(subgraph.nodes, factors.begin(),
                           [&](Node node) { return gain * static_cast<float>(key.uniform(node) >= node_rate_); });
    return factors;
  }

  /// The subgraph's sparse features, after both kinds of dropout. `factors` are its `node_factors`.
  SparseMatrix thin_out(const Subgraph& subgraph, const std::vector<float>& factors) const {
    const SparseMatrix& all = subgraph.sparse_features;
    const Random key = key_("sparse");
    const uint32_t threshold = dropout_hash::threshold(rate_);
    SparseMatrix kept;
    for (int64_t row = 0; row < all.rows(); ++row) {
      const uint64_t row_key = key.bits(subgraph.nodes[row]);
      const float gain = (factors.empty() ? 1 : factors[row]) / (1 - rate_);
      for (int64_t entry = all.starts[row]; gain > 0 && entry < all.starts[row + 1]; ++entry) {
        if (dropout_hash::draw(row_key, all.columns[entry]) < threshold) continue;
        kept.add(all.columns[entry], all.values[entry] * gain);
      }
      kept.end_row();
    }
    return kept;
  }

 private:
  float rate_ = 0;
  float node_rate_ = 0;
  Random key_;
  Tensor nodes_;
};

Sage::Sage(const SageConfig& config, int64_t outputs, SageDropout dropout, Weights& weights)
    : config_(config),
      compute_(weights.compute()),
      dropout_(dropout),
      layers_(make_layers(config, weights)),
      classifier_(weights, "classifier", {.dense = config.hidden}, outputs, Projection::Bias::with) {}

void Sage::set_classifier_bias(const std::vector<float>& bias) {
  classifier_.bias().value.detach().copy_(compute_.tensor(bias));
}

Tensor Sage::vectors(const Subgraph& subgraph, const Tensor& table_rows) const {
  return sparse_product(pick_seeds(subgraph), encode(subgraph, table_rows, {}))
      .narrow(0, 0, std::ssize(subgraph.seeds));
}

Tensor Sage::logits(const Subgraph& subgraph, const Tensor& table_rows, const std::optional<Random>& noise) const {
  const Dropouts dropouts = noise ? Dropouts(dropout_, *noise, subgraph, compute_) : Dropouts();
  const Tensor encoded = encode(subgraph, table_rows, dropouts);
  const Tensor seeds = sparse_product(pick_seeds(subgraph), encoded, dropouts.before(layers_.size(), encoded));
  return classifier_.of_dense(seeds).narrow(0, 0, std::ssize(subgraph.seeds));
}

Tensor Sage::encode(const Subgraph& subgraph, const Tensor& table_rows, const Dropouts& dropouts) const {
  NodeInputs inputs;
  inputs.dense = dense_inputs(subgraph, table_rows);
  inputs.dropout = dropouts.before(0, inputs.dense);
  inputs.row_factors = dropouts.node_factors(subgraph);
  const SparseMatrix sparse = dropouts.thin_out(subgraph, inputs.row_factors);
  if (config_.sparse_features) inputs.sparse = &sparse;
  Tensor x = layers_[0]->forward(inputs, subgraph.blocks[0]);
  for (size_t layer = 1; layer < layers_.size(); ++layer) {
    x = layers_[layer]->forward({x.relu_(), dropouts.before(layer, x)}, subgraph.blocks[layer]);
  }
  return x;
}

/// The dense features, and then the table's row.
Tensor Sage::dense_inputs(const Subgraph& subgraph, const Tensor& table_rows) const {
  Tensor rows = table_rows.defined() ? table_rows.to(compute_.device) : Tensor();
  if (subgraph.dense_features.empty()) return rows;
  const Tensor features = at::from_blob(const_cast<float*>(subgraph.dense_features.data()),
                                        {std::ssize(subgraph.nodes), config_.features}, at::kFloat)
                              .to(compute_.device);
  return rows.defined() ? at::cat({features, rows}, 1) : features;
}

}  // namespace lockstep
