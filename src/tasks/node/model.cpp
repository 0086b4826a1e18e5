#include "tasks/node/model.h"

#include <cmath>

#include "collective/host.h"
#include "collective/leader.h"
#include "data/graph/features/npy.h"
#include "models/loading/saved_files.h"
#include "models/options.h"
#include "optim/table/files.h"
#include "train/output/output_folder.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr const char* kWeightsFile = "model.safetensors";
constexpr int64_t kDefaultTableWidth = 64;

/// Where nodes have only their ids and many neighbours, a second hop's mean is much the same for all, and only blurs.
std::string usual_samples(const Graph& graph, Recipe recipe) {
  constexpr int64_t kDense = 25;  // Edges for each node.
  const bool is_dense = graph.features().width == 0 && graph.counts().edges >= kDense * graph.size();
  return is_dense && recipe == Recipe::fitted ? "100" : "25,10";
}

SageConfig new_config(const Features& features, const SageOptions& options, const Log& log) {
  if (!options.embedding_dim && features.width > 0) {
    log.note("table: none, since there are features; add --embedding-dim {} to learn a row for each node too",
             kDefaultTableWidth);
  }
  return {.features = features.width,
          .sparse_features = features.is_sparse(),
          .embedding_dim = options.embedding_dim.value_or(features.width > 0 ? 0 : kDefaultTableWidth),
          .hidden = options.hidden,
          .samples = parse_samples(*options.samples),
          .aggregator = options.aggregator};
}

DropoutRates dropout_for(const Graph& graph, const SageConfig& config, const Context& context) {
  if (const std::optional<double> given = context.options.get<ModelOptions>().dropout) {
    return {.nodes = static_cast<float>(*given), .elements = static_cast<float>(*given)};
  }
  if (context.recipe == Recipe::plain) return {.nodes = 0.5F, .elements = config.features > 0 ? 0.5F : 0};
  return usual_dropout(graph, config.embedding_dim > 0);
}

/// The first layer has two matrices with a row for each feature, and each number there has a gradient and two moments.
void check_first_layer_fits(const SageConfig& config, const GraphOptions& files) {
  const int64_t bytes = config.features * config.hidden * 2 * 4 * static_cast<int64_t>(sizeof(float));
  const int64_t available = available_memory();
  if (bytes <= available) return;
  reject(
      "{}: {} at --hidden {} need {:.1f} GB for the first layer, and {:.1f} GB are available\n"
      "Keep fewer features, or lower --hidden.",
      *files.features, count_of(config.features, "feature"), config.hidden, static_cast<double>(bytes) / 1e9,
      static_cast<double>(available) / 1e9);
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
  check_saved_weights(source);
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

/// The names of the values' columns, in order. Empty for .npy.
Cells feature_names(const std::string& path, const InputOptions& form) {
  if (NpyMatrix::recognises(path)) return {};
  const FeatureTable table(path, {.form = form, .numbers_only = true});
  Cells names;
  for (const size_t column : table.value_columns()) {
    if (!table.names()[column].empty()) names.push_back(table.names()[column]);
  }
  return names;
}

/// With no schema, features are read by position, so a column that has moved would be taken for another.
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
  if (own.features().width != config.features || own.features().is_sparse() != config.sparse_features) {
    reject("{}: found {}, but the model was trained on {}\nCopy the model's folder again.",
           (folder / Graph::kFileName).string(), count_of(own.features().width, "feature"), config.features);
  }
  if (!given.features) return given.edges ? own.with_edges(*given.edges, form, context.log) : own;
  if (!given.edges) reject("--features needs --edges too, since the two make one graph");
  Graph other = own.with_files(*given.edges, *given.features, form, context.log);
  if (config.embedding_dim > 0 && other.ids().digest() != own.ids().digest()) {
    reject(
        "--features {}: the graph's {} are not the {} that the model's table has rows for\n"
        "Only a model trained with --embedding-dim 0 can take other nodes.",
        *given.features, count_of(other.size(), "node"), own.size());
  }
  return other;
}

}  // namespace

NodeModel::NodeModel(Graph graph, Labels labels, const SageConfig& config, DropoutRates dropout,
                     std::optional<StoredWeights> stored, const Context& context)
    : sampler_{std::move(graph), config.sampling(static_cast<int>(*context.options.get<MachineOptions>().threads)),
               dropout.nodes},
      labels_(std::move(labels)),
      config_(config),
      group_(context.group),
      weights_(context.compute, Random(context.seed()), std::move(stored)),
      sage_(config, labels_.outputs(), dropout.elements, weights_) {
  weights_.release_stored();
}

std::unique_ptr<NodeModel> NodeModel::create(Graph graph, Labels labels, std::span<Target> targets,
                                             const NodeColumns& columns, const Context& context) {
  SageOptions sage = context.options.get<SageOptions>();
  if (!sage.samples) sage.samples = usual_samples(graph, context.recipe);
  const SageConfig config = new_config(graph.features(), sage, context.log);
  const auto& files = context.options.get<GraphOptions>();
  check_first_layer_fits(config, files);
  const DropoutRates dropout = dropout_for(graph, config, context);
  std::unique_ptr<NodeModel> model(
      new NodeModel(std::move(graph), std::move(labels), config, dropout, std::nullopt, context));
  model->samples_ = sage.samples;
  model->objective_ = LabelObjective(model->labels_, targets, context.options.get<LabelOptions>(), context.log);
  if (context.recipe == Recipe::fitted) model->objective_.standardise(targets);
  if (model->labels_.kind() == Labels::Kind::several && model->objective_.positive_weights().empty()) {
    model->sage_.set_classifier_bias(log_odds(targets, model->labels_.outputs()));
  }
  const auto& form = context.options.get<InputOptions>();
  model->columns_ = {form.node_column ? form.node_column : columns.node,
                     form.label_column ? form.label_column : columns.label};
  model->missing_labels_ = form.missing_labels;
  if (files.features && !model->graph().schema().features) model->feature_names_ = feature_names(*files.features, form);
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
  const std::unique_ptr<ModelSource> source =
      open_model(name, context.log, context.options.get<ModelOptions>().revision);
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
                                                 {}, StoredWeights(folder / kWeightsFile), context));
  if (const auto& features = context.options.get<GraphOptions>().features; features && file.contains("feature_names")) {
    check_feature_order(json_field(file, "feature_names", Cells(), where), *features,
                        context.options.get<InputOptions>());
  }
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
      .with_default(&SageOptions::samples, samples_)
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
  return objective_.outputs(sage_.logits(subgraph, table_rows(subgraph), step_rng));
}

Tensor NodeModel::vectors(const Subgraph& subgraph) { return sage_.vectors(subgraph, table_rows(subgraph)); }

ModelCard NodeModel::save(const fs::path& folder) const {
  if (trained_table_) trained_table_->save_rows(folder);
  ModelCard card{.task = "node"};
  on_leader(group_, [&] {
    Json config = config_.to_json();
    if (columns_.node) config["node_column"] = *columns_.node;
    if (columns_.label) config["label_column"] = *columns_.label;
    if (!feature_names_.empty()) config["feature_names"] = feature_names_;
    write_json(folder / SageConfig::kFile, config);
    NamedTensors tensors = weights_.tensors();
    objective_.fold_scale(tensors, card);
    write_tensors(folder / kWeightsFile, tensors);
    graph().save(folder);
  });
  labels_.add_to(card);
  if (missing_labels_) card.options["missing-labels"] = *missing_labels_;
  return card;
}

}  // namespace lockstep
