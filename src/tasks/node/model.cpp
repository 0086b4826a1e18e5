#include "tasks/node/model.h"

#include <cmath>

#include "collective/leader.h"
#include "optim/table/files.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr const char* kWeightsFile = "model.safetensors";
constexpr int64_t kDefaultTableWidth = 64;

SageConfig new_config(const Features& features, Context& context) {
  Settings& settings = context.settings;
  if (!settings.embedding_dim && features.width > 0) {
    context.log.note("table: none, since there are features; add --embedding-dim {} to learn a row for each node too",
                     kDefaultTableWidth);
  }
  settings.embedding_dim = settings.embedding_dim.value_or(features.width > 0 ? 0 : kDefaultTableWidth);
  return {.features = features.width,
          .sparse_features = features.is_sparse(),
          .embedding_dim = *settings.embedding_dim,
          .hidden = settings.hidden,
          .samples = parse_samples(settings.samples),
          .aggregator = settings.aggregator};
}

float dropout_or(double usual, const Settings& settings) {
  return static_cast<float>(settings.dropout.value_or(usual));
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
                           static_cast<int>(context.settings.servers));
}

/// The model's folder, with all its files local.
fs::path local_folder(ModelSource& source, const ModelCard& card) {
  for (const std::string& name : card.files) source.find(name);
  return whole_model_in(source.find(std::string(ModelCard::kFile))->parent_path());
}

Labels stored_labels(const ModelCard& card, Settings& settings) {
  using Kind = Labels::Kind;
  if (card.labels.empty()) reject("--model {}: {} lists no labels", *settings.model, ModelCard::kFile);
  const Kind kind = card.options.contains("multi-label") ? Kind::several
                    : card.labels.size() == 1            ? Kind::regression
                                                         : Kind::classes;
  return {kind, card.labels, "the model " + *settings.model, settings};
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
void check_feature_order(const Cells& trained, const Settings& settings) {
  const Cells given = feature_names(*settings.features, settings);
  for (size_t i = 0; i < std::min(given.size(), trained.size()); ++i) {
    if (given[i] == trained[i] || std::ranges::find(trained, given[i]) == trained.end()) continue;
    reject("{}: feature {} is {}, but in training it was {}\nPut the columns in the order of training.",
           *settings.features, i + 1, quote(given[i]), quote(trained[i]));
  }
}

/// The graph of `--edges` and `--features`, as far as they are given, and else the model's own.
Graph graph_to_use(const fs::path& folder, const SageConfig& config, const Context& context) {
  const Settings& settings = context.settings;
  Graph own = Graph::open(folder);
  check_features_fit(own.features(), config, (folder / Graph::kFileName).string());
  if (!settings.features) return settings.edges ? own.with_edges(*settings.edges, settings, context.log) : own;
  if (!settings.edges) reject("--features needs --edges too, since the two make one graph");
  Graph other = Graph::build({*settings.edges, *settings.features, own.directed(), settings}, context.log);
  check_features_fit(other.features(), config, *settings.features);
  if (config.embedding_dim > 0 && other.ids().digest() != own.ids().digest()) {
    reject(
        "--features {}: the graph's {} are not the {} that the model's table has rows for\n"
        "Only a model trained with --embedding-dim 0 can take other nodes.",
        *settings.features, count_of(other.size(), "node"), own.size());
  }
  return other;
}

}  // namespace

NodeModel::NodeModel(Graph graph, Labels labels, const SageConfig& config, std::optional<StoredWeights> stored,
                     const Context& context)
    : sampler_{std::move(graph), config.sampling(static_cast<int>(*context.settings.threads)),
               dropout_or(0.5, context.settings)},
      labels_(std::move(labels)),
      config_(config),
      group_(context.group),
      weights_(context.compute, Random(context.settings.seed), std::move(stored)),
      sage_(config, labels_.outputs(), dropout_or(config.features > 0 ? 0.5 : 0, context.settings), weights_) {
  weights_.release_stored();
}

std::unique_ptr<NodeModel> NodeModel::create(Graph graph, Labels labels, std::span<const Target> targets,
                                             Context& context) {
  const SageConfig config = new_config(graph.features(), context);
  std::unique_ptr<NodeModel> model(new NodeModel(std::move(graph), std::move(labels), config, std::nullopt, context));
  if (model->labels_.kind() == Labels::Kind::several) {
    model->sage_.set_classifier_bias(log_odds(targets, model->labels_.outputs()));
  }
  model->columns_ = {context.settings.node_column, context.settings.label_column};
  if (context.settings.features) model->feature_names_ = feature_names(*context.settings.features, context.settings);
  if (config.embedding_dim > 0) {
    model->trained_table_ = std::make_unique<ShardedTable>(table_layout(model->graph(), config, context),
                                                           context.settings, context.compute, context.group);
    model->trained_table_->describe(context.log);
  }
  return model;
}

std::unique_ptr<NodeModel> NodeModel::open(Context& context) {
  Settings& settings = context.settings;
  const std::unique_ptr<ModelSource> source = open_model(*settings.model, context.log);
  const ModelCard card = ModelCard::load(*source).value();  // It is what named this task.
  const fs::path folder = local_folder(*source, card);
  const std::string where = (folder / SageConfig::kFile).string();
  const Json file = read_json(where);
  const SageConfig config = SageConfig::from_json(file, where);
  if (settings.servers > 0 && config.embedding_dim == 0) {
    reject("--servers {}: the model has no table for them to hold\nLeave --servers out.", settings.servers);
  }

  std::unique_ptr<NodeModel> model(new NodeModel(graph_to_use(folder, config, context), stored_labels(card, settings),
                                                 config, StoredWeights(folder / kWeightsFile), context));
  if (settings.features) check_feature_order(json_field(file, "feature_names", Cells(), where), settings);
  if (file.contains("node_column")) model->columns_.node = json_field<std::string>(file, "node_column", "", where);
  if (file.contains("label_column")) model->columns_.label = json_field<std::string>(file, "label_column", "", where);
  if (config.embedding_dim > 0) {
    model->stored_table_ =
        StoredTable::open_lookup(folder, table_layout(model->graph(), config, context), context.group);
  }
  return model;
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
