#include "tasks/node/input.h"

#include <algorithm>
#include <ranges>

#include "tasks/common/options.h"
#include "tasks/node/options.h"
#include "train/options.h"

namespace lockstep {
namespace {

constexpr size_t kNeighboursShown = 3;
constexpr size_t kFeaturesShown = 6;

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code missing;
  return std::filesystem::equivalent(one, other, missing);
}

/// What a dense feature is called. Empty where its column has no name.
std::string feature_name(const std::optional<FeatureSchema>& schema, int64_t feature) {
  if (!schema) return "";
  for (const FeatureColumn& column : schema->columns) {
    if (feature < column.width()) {
      if (column.numbers == 0) return column.name + '=' + column.categories[feature];
      if (feature == column.numbers) return column.name + "=missing";
      return column.numbers == 1 ? column.name : "";
    }
    feature -= column.width();
  }
  return "";
}

/// Those that are not 0, as `name:value` or `index:value`.
std::string show_features(const Graph& graph, Node node) {
  const Features& features = graph.features();
  const std::optional<FeatureSchema>& schema = graph.schema().features;
  std::vector<float> values(features.width);
  features.gather({&node, 1}, values);
  std::vector<std::string> shown;
  for (int32_t i = 0; i < features.width; ++i) {
    if (values[i] == 0) continue;
    std::string name = shown.size() < kFeaturesShown ? feature_name(schema, i) : "";
    if (name.empty()) name = std::to_string(schema && !schema->indices.empty() ? schema->indices[i] : i);
    shown.push_back(fmt::format("{}:{:.3g}", name, values[i]));
  }
  return shown.empty() ? "all 0" : list_names(shown, kFeaturesShown);
}

}  // namespace

Graph read_training_graph(const Context& context) {
  const auto& given = context.options.get<GraphOptions>();
  const auto& form = context.options.get<InputOptions>();
  const std::vector<std::string>& train = context.options.get<FileOptions>().train;
  if (form.feature_columns && !given.features) {
    reject("--feature-columns needs --features, which may be the file of --train\nAdd --features {}.", train[0]);
  }
  if (form.sheet && is_same_file(*given.edges, train[0])) {
    reject("--sheet gives one sheet of {} for both --edges and --train\nSave the edges as a file of their own.",
           train[0]);
  }
  GraphFiles files{.edges = *given.edges,
                   .features = given.features,
                   .directed = given.directed,
                   .form = form,
                   .bipartite = given.bipartite,
                   .numbers_only = context.recipe == Recipe::plain};
  if (files.numbers_only) return Graph::build(files, context.log);
  if (given.features) {
    const auto table =
        std::ranges::find_if(train, [&](const auto& path) { return is_same_file(path, *given.features); });
    files.features_hold_labels = table != train.end();
    files.labels = find_label_columns(files.features_hold_labels ? *table : train[0], form);
  }
  return Graph::build(files, context.log).standardised();
}

NodeLabels read_labelled(const std::vector<std::string>& paths, const Graph& graph, const Context& context,
                         const NodeColumns& trained) {
  const std::vector<std::filesystem::path> files(paths.begin(), paths.end());
  return read_node_labels(files, graph, context.options.get<InputOptions>(), context.log, trained);
}

void warn_of_doubtful_labels(const NodeLabels& file, bool regression, const Graph& graph, const Context& context) {
  const std::string train = list_names(context.options.get<FileOptions>().train, 3);
  const std::optional<std::string>& features = context.options.get<GraphOptions>().features;
  if (const std::optional<std::string> column = find_label_among_features(file, graph)) {
    context.log.warn(
        "{}: {} equals the label at every node of {}, so the model may only learn to copy it\n"
        "Leave it out of --feature-columns.",
        *features, *column, train);
  }
  if (!features && !file.unused.empty()) {
    context.log.warn(
        "{}: the model gets nothing from {}\nIf they describe the nodes, pass this file as --features too.", train,
        list_names(file.unused));
  }
  if (regression) return;
  const SettledLabels settled{
      .whole = file.several_labels,
      .classes = file.several_labels || context.options.get<LabelOptions>().regression.has_value()};
  for (const std::string& doubt : doubts_about_classes(file.counts(), settled)) {
    context.log.warn("{}: {}", train, doubt);
  }
}

std::string show_node(const Graph& graph, Node node) {
  const std::span<const Node> all = graph.adjacency().of(node);
  std::string text =
      fmt::format("node {}, with {}", quote(graph.ids().id(node)), count_of(std::ssize(all), "neighbour"));
  std::vector<std::string> some;
  for (const Node other : all | std::views::take(kNeighboursShown))
    some.push_back(quote(bare_id(graph.ids().id(other))));
  if (!all.empty()) text += fmt::format(" ({}{})", list_names(some), all.size() > some.size() ? ", ..." : "");
  if (graph.features().width > 0) text += " and the features " + show_features(graph, node);
  return text;
}

}  // namespace lockstep
