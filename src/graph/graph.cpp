// Building a Graph from the user's files, by way of the cache.

#include "graph/graph.h"

#include <malloc.h>

#include <algorithm>

#include "base/digest.h"
#include "base/error.h"
#include "data/cells.h"
#include "graph/builder/graph_builder.h"

namespace lockstep {
namespace {

Digest settings_of(const InputOptions& form, bool directed) {
  Digest digest;
  digest.add(directed).add(form.header ? static_cast<int>(*form.header) : -1);
  for (const auto& text :
       {form.delimiter, form.encoding, form.input_format, form.sheet, form.source_column, form.target_column}) {
    digest.add(text.value_or(""));
  }
  return digest;
}

Digest settings_of(const GraphFiles& files) {
  Digest digest = settings_of(files.form, files.directed);
  digest.add(files.bipartite).add(files.trained ? files.trained->to_json().dump() : "");
  if (!files.features) return digest;
  digest.add(files.numbers_only)
      .add(files.features_hold_labels)
      .add(files.labels.width)
      .add_all(files.labels.positions);
  for (const std::string& name : files.labels.names) digest.add(name);
  for (const auto& text : {files.form.node_column, files.form.label_column, files.form.feature_columns}) {
    digest.add(text.value_or(""));
  }
  return digest;
}

std::shared_ptr<const CacheEntry> open_entry(const CacheKey& key, const Log& log,
                                             const std::function<void(CacheWriter&)>& build) {
  auto entry = std::make_shared<const CacheEntry>(CacheEntry::open(key, log, build));
  malloc_trim(0);  // The worker that built would otherwise keep that memory beside its share of the table.
  return entry;
}

std::string count_features(const Features& features) {
  return count_of(features.width, features.is_sparse() ? "sparse feature" : "feature");
}

Features features_in(const CacheEntry& entry) {
  Features features{.width = entry.section<int32_t>(kFeatureWidth)[0],
                    .rows = entry.section<int32_t>(kFeatureRows),
                    .pair_starts = entry.section<int64_t>(kPairStarts)};
  if (features.is_sparse()) {
    features.pairs = entry.section<SparseFeature>(kFeatureValues);
  } else {
    features.values = entry.section<float>(kFeatureValues);
  }
  return features;
}

/// Two files that spell their ids differently, as `1` and `1.0`, would give a graph that trains and learns nothing.
void check_coverage(const Graph& graph, const GraphFiles& files, const Log& log) {
  const std::span<const int32_t> rows = graph.features().rows;
  std::vector<Node> missing;
  for (Node node = 0; node < std::ssize(rows); ++node) {
    if (rows[node] != Features::kNoRow) continue;
    if (!files.bipartite || !graph.ids().id(node).starts_with(kSecondKindMark)) missing.push_back(node);
  }
  if (missing.empty()) return;
  const std::string example = quote(graph.ids().id(missing[0]));
  bool joined = false;
  for (Node node = 0; node < graph.size() && !joined; ++node) {
    joined = rows[node] != Features::kNoRow && graph.adjacency().degree(node) > 0;
  }
  if (!joined) {
    reject(
        "{}: none of its nodes has a neighbour in {}, which has ids such as {}\n"
        "Spell each node as in the edges, and put it first in its row or name its column with --node-column.",
        files.features->string(), files.edges.string(), example);
  }
  log.warn("{} lacks {} of the edges, such as {}; such a node's features count as missing", files.features->string(),
           count_of(std::ssize(missing), "node"), example);
}

/// Rows for the second kind of node would make new nodes of the first kind, with no edges.
void check_kind_of_features(const Graph& graph, const GraphFiles& files, const Log& log) {
  int64_t second = 0;
  int64_t shadowed = 0;
  for (Node node = 0; node < graph.size(); ++node) {
    const std::string id = graph.ids().id(node);
    if (!id.starts_with(kSecondKindMark)) continue;
    ++second;
    const std::optional<Node> namesake = graph.ids().find(bare_id(id));
    shadowed += namesake && graph.adjacency().degree(*namesake) == 0 ? 1 : 0;
  }
  if (shadowed * 2 <= second || graph.directed()) return;
  log.warn(
      "{} has rows for the nodes in the edges' second column, but under --bipartite they count as others, of the "
      "first\n"
      "If no id is of both kinds, leave --bipartite out.",
      files.features->string());
}

/// A few words among numbers are more often missing values or a stray header than nodes.
void check_ids(const NodeIds& ids, const Log& log) {
  if (ids.numbers.empty() || ids.name_keys.size() > ids.numbers.size()) return;
  for (auto node = static_cast<Node>(ids.numbers.size()); node < ids.size(); ++node) {
    const std::string id = ids.id(node);
    if ((id.starts_with('-') && is_integer(id)) || id.starts_with(kSecondKindMark)) continue;
    return log.warn("most ids are plain whole numbers, but not {}; each spelling is a node of its own", quote(id));
  }
}

}  // namespace

Graph Graph::build(const GraphFiles& files, const Log& log) {
  CacheKey key{"graph", kGraphCacheVersion, {files.edges}, settings_of(files).value()};
  if (files.features) key.files.push_back(*files.features);
  const auto entry = open_entry(key, log, [&](CacheWriter& cache) { write_graph(files, cache, log); });

  Graph graph;
  graph.mappings_ = {entry};
  graph.directed_ = files.directed;
  graph.ids_ = {entry->section<uint64_t>(kNumbers), entry->section<uint64_t>(kNameKeys),
                entry->section<int64_t>(kNameStarts), entry->section<char>(kNameBytes)};
  const std::span<const char> schema = entry->section<char>(kSchema);
  graph.schema_ =
      std::make_shared<GraphSchema>(GraphSchema::from_json({schema.data(), schema.size()}, entry->path().string()));
  graph.features_ = features_in(*entry);
  graph.map_edges(*entry, kEdgeSections, files.edges, log);
  if (files.features) show_report(entry->section<char>(kFeatureReport), *files.features, log);
  check_ids(graph.ids(), log);
  check_coverage(graph, files, log);
  if (files.features && files.bipartite) check_kind_of_features(graph, files, log);
  graph.note_size(log);
  return graph;
}

Graph Graph::with_edges(const std::filesystem::path& edges, const InputOptions& form, const Log& log) const {
  const CacheKey key{"neighbourhood",
                     kGraphCacheVersion,
                     {edges},
                     settings_of(form, directed_).add(ids_.digest()).add(schema_->to_json().dump()).value()};
  const auto entry =
      open_entry(key, log, [&](CacheWriter& cache) { write_other_edges(*this, edges, form, cache, log); });
  Graph graph = *this;
  graph.mappings_.push_back(entry);
  graph.map_edges(*entry, 0, edges, log);
  graph.note_size(log);
  return graph;
}

Graph Graph::with_files(const std::filesystem::path& edges, const std::filesystem::path& features,
                        const InputOptions& form, const Log& log) const {
  Graph graph = build({.edges = edges,
                       .features = features,
                       .directed = directed_,
                       .form = form,
                       .bipartite = schema_->bipartite,
                       .numbers_only = !schema_->features,
                       .trained = *schema_},
                      log);
  const Features& given = graph.features_;
  // A file of sparse features need not use the last index.
  const bool fits = given.is_sparse() ? given.width <= features_.width : given.width == features_.width;
  if (!fits || given.is_sparse() != features_.is_sparse()) {
    reject("{}: found {}, but the model was trained on {}", features.string(), count_features(given),
           count_features(features_));
  }
  graph.mappings_.insert(graph.mappings_.end(), mappings_.begin(), mappings_.end());
  graph.features_.shifts = features_.shifts;
  graph.features_.scales = features_.scales;
  return graph;
}

Graph Graph::standardised() const {
  if (features_.width == 0 || features_.is_sparse()) return *this;
  const auto numbers = std::make_shared<const std::vector<float>>(standardisation_of(features_));
  Graph graph = *this;
  graph.mappings_.push_back(numbers);
  graph.features_.shifts = std::span(*numbers).first(features_.width);
  graph.features_.scales = std::span(*numbers).last(features_.width);
  return graph;
}

void Graph::map_edges(const CacheEntry& entry, size_t first, const std::filesystem::path& file, const Log& log) {
  adjacency_ = {entry.section<Node>(first + kNeighbours), entry.section<int64_t>(first + kStarts)};
  counts_ = entry.section<EdgeCounts>(first + kCounts)[0];
  show_report(entry.section<char>(first + kEdgeReport), file, log);
}

void Graph::note_size(const Log& log) const {
  std::string text = fmt::format("{}, {}", count_of(size(), "node"),
                                 count_of(counts_.edges, directed_ ? "directed edge" : "undirected edge"));
  if (features_.width > 0) text += ", " + count_features(features_);
  if (counts_.duplicates > 0) text += "; " + count_of(counts_.duplicates, "duplicate edge") + " merged";
  if (counts_.self_loops > 0) text += "; " + count_of(counts_.self_loops, "self-loop") + " dropped";
  if (counts_.isolated > 0) text += "; " + count_of(counts_.isolated, "node") + " with no neighbour";
  log.note("graph: {}", text);
}

uint64_t Graph::digest() const {
  Digest digest;
  digest.add(ids_.digest()).add_all(adjacency_.starts).add_all(adjacency_.neighbours).add(features_.width);
  for (Node node = 0; node < std::ssize(features_.rows); ++node) {
    if (features_.is_sparse()) {
      digest.add_all(features_.sparse(node));
    } else {
      digest.add_all(features_.dense(node));
    }
  }
  return digest.value();
}

}  // namespace lockstep
