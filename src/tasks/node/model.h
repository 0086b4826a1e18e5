#pragma once

#include <memory>
#include <optional>

#include "data/graph/node_column.h"
#include "models/gnn/dropout_rates.h"
#include "models/gnn/sage.h"
#include "optim/table/sharded_table.h"
#include "tasks/common/fit/objective.h"
#include "tasks/common/labels.h"
#include "tasks/node/options.h"
#include "train/context.h"
#include "train/task.h"

namespace lockstep {

/// GraphSAGE with its graph, its labels and, if it has one, its table. Making one calls no collective.
class NodeModel {
 public:
  /// A new model to train on `targets`, which get their weights. `columns` are as the training file's header names
  /// them.
  static std::unique_ptr<NodeModel> create(Graph graph, Labels labels, std::span<Target> targets,
                                           const NodeColumns& columns, const Context& context);
  /// The one in `--model`, with its table mapped, on its own graph or on the one that `--edges` gives.
  static std::unique_ptr<NodeModel> open(const Context& context);

  /// `options`, with what this new model has for `--embedding-dim`, `--samples` and `--table-lr`.
  OptionValues settle(const OptionValues& options) const;

  const Graph& graph() const { return sampler_.graph; }
  const Labels& labels() const { return labels_; }
  const LabelObjective& objective() const { return objective_; }
  /// Of a node's vector.
  int64_t width() const { return config_.hidden; }
  const SubgraphSampler& sampler() const { return sampler_; }
  /// Those that flags or a header named in training.
  const NodeColumns& columns() const { return columns_; }
  const Compute& compute() const { return weights_.compute(); }
  std::vector<Parameter*> parameters() { return weights_.parameters(); }
  std::vector<ParameterSet*> parameter_sets() const;

  /// Brings the table's rows for the subgraphs that the next calls will name. Every process calls it together.
  void fetch(std::vector<const Subgraph*> subgraphs);
  /// In regression, in the labels' own units.
  Tensor logits(const Subgraph& subgraph, const std::optional<Random>& step_rng);
  Tensor vectors(const Subgraph& subgraph);

  /// Of a model in training. Every process calls it together.
  ModelCard save(const std::filesystem::path& folder) const;

 private:
  NodeModel(Graph graph, Labels labels, const SageConfig& config, DropoutRates dropout,
            std::optional<StoredWeights> stored, const Context& context);

  TableLookup* lookup();
  Tensor table_rows(const Subgraph& subgraph);

  SubgraphSampler sampler_;
  Labels labels_;
  LabelObjective objective_;
  SageConfig config_;
  NodeColumns columns_;
  std::vector<std::string> feature_names_;  ///< Of `--features`, in training on a graph with no feature schema.
  std::optional<std::string> missing_labels_;
  std::optional<std::string> samples_;  ///< In training, as the option spells them.
  Group group_;
  Weights weights_;
  Sage sage_;
  std::unique_ptr<ShardedTable> trained_table_;
  std::optional<TableLookup> stored_table_;
  std::vector<const Subgraph*> fetched_;
};

}  // namespace lockstep
