#include "tasks/node/model.h"

#include <cmath>

#include "collective/leader.h"
#include "models/options.h"
#include "optim/table/files.h"
#include "train/output/output_folder.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr const char* kWeightsFile = "model.safetensors";
constexpr int64_t kDefaultTableWidth = 64;

SageConfig new_config(const Features& features, const SageOptions& options, const Log& log) {
  if (!options.embedding_dim && features.width > 0) {
    log.note("table: none, since there are features; add --embedding-dim {} to learn a row for each node too",
             kDefaultTableWidth);
  }
  return {.features = features.width,
          .sparse_features = features.is_sparse(),
          .embedding_dim = options.embedding_dim.value_or(features.width > 0 ? 0 : kDefaultTableWidth),
          .hidden = options.hidden,
          .samples = parse_samples(options.samples),
          .aggregator = options.aggregator};
}

float dropout_or(double usual, const ModelOptions& options) {
  return static_cast<float>(options.dropout.value_or(usual));
}

/// Each label's log-odds. Started from even odds, the first updates would spend the table on saying no to rare labels.
std::vector<float> log_odds(std::span<const Target> targets, int64_t labels) {
  std::vector<float> counts(labels);
  for (const Target& target : targets) {
    for (const int64_t label : target.classes) ++counts[label];
  }
  for (float& count : counts) count = std::log((count + 1) / (static_cast<float>(targets.size()) - count + 1));
  return counts;
}

TableLayout table_layout(const Graph& graph, const SageConfig& config, const Context& context) {
  return TableLayout::over(graph.size(), config.embedding_dim, context.group.size(),
                           static_cast<int>(context.options.get<MachineOptions>().servers));
}

/// The model's folder, with all its files local.
fs::path local_folder(ModelSource& source, const ModelCard& card) {
  for (const std::string& name : card.files) source.find(name);
  return whole_model_in(source.find(std::string(ModelCard::kFile))->parent_path());
}

Labels stored_labels(const ModelCard& card, const std::string& model, const LabelOptions& options) {
  using Kind = Labels::Kind;
  if (card.labels.empty()) reject("--model {}: {} lists no labels", model, ModelCard::kFile);
  const Kind kind = card.options.contains("multi-label") ? Kind::several
                    : card.labels.size() == 1            ? Kind::regression
                                                         : Kind::classes;
  return {kind, card.labels, "the model " + model, options};
}

void check_features_fit(const Features& features, const SageConfig& config, const std::string& where) {
  // A file of sparse features need not use the last index.
  const bool fits = config.sparse_features ? features.width <= config.features : features.width == config.features;
  if (fits && features.is_sparse() == config.sparse_features) return;
  const auto show = [](int64_t width, bool sparse) { return count_of(width, sparse ? "sparse feature" : "feature"); };
  reject("{}: found {}, but the model was trained on {}", where, show(features.width, features.is_sparse()),
         show(config.features, config.sparse_features));
}

/// Features are read by position, so a column that has moved would be taken for another.
void check_feature_order(const Cells& trained, const std::string& path, const InputOptions& form) {
  const Cells given = feature_names(path, form);
  for (size_t i = 0; i < std::min(given.size(), trained.size()); ++i) {
    if (given[i] == trained[i] || std::ranges::find(trained, given[i]) == trained.end()) continue;
    reject("{}: feature {} is {}, but in training it was {}\nPut the columns in the order of training.", path, i + 1,
           quote(given[i]), quote(trained[i]));
  }
}

/// The graph of `--edges` and `--features`, as far as they are given, and else the model's own.
Graph graph_to_use(const fs::path& folder, const SageConfig& config, const Context& context) {
  const auto& given = context.options.get<GraphOptions>();
  const auto& form = context.options.get<InputOptions>();
  Graph own = Graph::open(folder);
  check_features_fit(own.features(), config, (folder / Graph::kFileName).string());
  if (!given.features) return given.edges ? own.with_edges(*given.edges, form, context.log) : own;
  if (!given.edges) reject("--features needs --edges too, since the two make one graph");
  Graph other = Graph::build({*given.edges, *given.features, own.directed(), form}, context.log);
  check_features_fit(other.features(), config, *given.features);
  if (config.embedding_dim > 0 && other.ids().digest() != own.ids().digest()) {
    reject(
        "--features {}: the graph's {} are not the {} that the model's table has rows for\n"
        "Only a model trained with --embedding-dim 0 can take other nodes.",
        *given.features, count_of(other.size(), "node"), own.size());
  }
  return other;
}

}  // namespace

NodeModel::NodeModel(Graph graph, Labels labels, const SageConfig& config, std::optional<StoredWeights> stored,
                     const Context& context)
    : sampler_{std::move(graph), config.sampling(static_cast<int>(*context.options.get<MachineOptions>().threads)),
               dropout_or(0.5, context.options.get<ModelOptions>())},
      labels_(std::move(labels)),
      config_(config),
      group_(context.group),
      weights_(context.compute, Random(context.seed()), std::move(stored)),
      sage_(config, labels_.outputs(), dropout_or(config.features > 0 ? 0.5 : 0, context.options.get<ModelOptions>()),
            weights_) {
  weights_.release_stored();
}

std::unique_ptr<NodeModel> NodeModel::create(Graph graph, Labels labels, std::span<const Target> targets,
                                             const Context& context) {
  const SageConfig config = new_config(graph.features(), context.options.get<SageOptions>(), context.log);
  std::unique_ptr<NodeModel> model(new NodeModel(std::move(graph), std::move(labels), config, std::nullopt, context));
  if (model->labels_.kind() == Labels::Kind::several) {
    model->sage_.set_classifier_bias(log_odds(targets, model->labels_.outputs()));
  }
  const auto& form = context.options.get<InputOptions>();
  model->columns_ = {form.node_column, form.label_column};
  if (const auto& features = context.options.get<GraphOptions>().features)
    model->feature_names_ = feature_names(*features, form);
  if (config.embedding_dim > 0) {
    model->trained_table_ = std::make_unique<ShardedTable>(
        table_layout(model->graph(), config, context), context.options.get<TableOptions>(),
        context.options.get<OptimizerOptions>(), context.seed(), context.compute, context.group);
    model->trained_table_->describe(context.log);
  }
  return model;
}

std::unique_ptr<NodeModel> NodeModel::open(const Context& context) {
  const std::string& name = *context.options.get<ModelOptions>().model;
  const std::unique_ptr<ModelSource> source = open_model(name, context.log);
  const ModelCard card = ModelCard::load(*source).value();  // It is what named this task.
  const fs::path folder = local_folder(*source, card);
  const std::string where = (folder / SageConfig::kFile).string();
  const Json file = read_json(where);
  const SageConfig config = SageConfig::from_json(file, where);
  if (const int64_t servers = context.options.get<MachineOptions>().servers; servers > 0 && config.embedding_dim == 0) {
    reject("--servers {}: the model has no table for them to hold\nLeave --servers out.", servers);
  }

  std::unique_ptr<NodeModel> model(new NodeModel(graph_to_use(folder, config, context),
                                                 stored_labels(card, name, context.options.get<LabelOptions>()), config,
                                                 StoredWeights(folder / kWeightsFile), context));
  if (const auto& features = context.options.get<GraphOptions>().features)
    check_feature_order(json_field(file, "feature_names", Cells(), where), *features,
                        context.options.get<InputOptions>());
  if (file.contains("node_column")) model->columns_.node = json_field<std::string>(file, "node_column", "", where);
  if (file.contains("label_column")) model->columns_.label = json_field<std::string>(file, "label_column", "", where);
  if (config.embedding_dim > 0) {
    model->stored_table_ =
        StoredTable::open_lookup(folder, table_layout(model->graph(), config, context), context.group);
  }
  return model;
}

OptionValues NodeModel::settle(const OptionValues& options) const {
  return options.with_default(&SageOptions::embedding_dim, config_.embedding_dim)
      .with_default(&TableOptions::lr, trained_table_ ? std::optional(trained_table_->rate()) : std::nullopt);
}

std::vector<ParameterSet*> NodeModel::parameter_sets() const {
  return trained_table_ ? std::vector<ParameterSet*>{trained_table_.get()} : std::vector<ParameterSet*>();
}

TableLookup* NodeModel::lookup() {
  if (trained_table_) return &trained_table_->lookup();
  return stored_table_ ? &*stored_table_ : nullptr;
}

void NodeModel::fetch(std::vector<const Subgraph*> subgraphs) {
  fetched_ = std::move(subgraphs);
  std::vector<std::span<const Node>> parts;
  parts.reserve(fetched_.size());
  for (const Subgraph* subgraph : fetched_) parts.emplace_back(subgraph->inputs.nodes);
  if (TableLookup* table = lookup()) table->fetch(parts);
}

Tensor NodeModel::table_rows(const Subgraph& subgraph) {
  TableLookup* table = lookup();
  return table != nullptr ? table->rows(std::ranges::find(fetched_, &subgraph) - fetched_.begin()) : Tensor();
}

Tensor NodeModel::logits(const Subgraph& subgraph, const std::optional<Random>& step_rng) {
  return sage_.logits(subgraph, table_rows(subgraph), step_rng);
}

Tensor NodeModel::vectors(const Subgraph& subgraph) { return sage_.vectors(subgraph, table_rows(subgraph)); }

ModelCard NodeModel::save(const fs::path& folder) const {
  if (trained_table_) trained_table_->save_rows(folder);
  on_leader(group_, [&] {
    Json config = config_.to_json();
    if (columns_.node) config["node_column"] = *columns_.node;
    if (columns_.label) config["label_column"] = *columns_.label;
    if (!feature_names_.empty()) config["feature_names"] = feature_names_;
    write_json(folder / SageConfig::kFile, config);
    write_tensors(folder / kWeightsFile, weights_.tensors());
    graph().save(folder);
  });
  ModelCard card{.task = "node"};
  labels_.add_to(card);
  return card;
}

}  // namespace lockstep
