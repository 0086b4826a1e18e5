// Building a Graph from the user's files, by way of the cache.

#include "graph/graph.h"

#include <malloc.h>

#include <algorithm>
#include <array>

#include "base/digest.h"
#include "base/error.h"
#include "data/cells.h"
#include "data/graph/edge_list.h"
#include "graph/builder/adjacency_builder.h"
#include "graph/builder/feature_builder.h"
#include "graph/builder/section_writer.h"
#include "io/cache.h"

namespace lockstep {
namespace {

/// Raise it with any change to the sections, or to how a file is read.
constexpr int kCacheVersion = 1;

/// An entry's sections, in order.
enum Section : size_t {
  kFeatureValues,
  kPairStarts,
  kNumbers,
  kNameKeys,
  kNameStarts,
  kNameBytes,
  kFeatureRows,
  kFeatureWidth,
  kFeatureNote,
  kEdgeSections,
};
/// The sections for edges, from kEdgeSections on, or from 0 in an entry that holds nothing else.
enum EdgeSection : size_t { kNeighbours, kStarts, kCounts, kEdgeNote };

Digest settings_of(const InputOptions& form, bool directed) {
  Digest digest;
  digest.add(directed).add(form.header ? static_cast<int>(*form.header) : -1);
  for (const auto& text : {form.delimiter, form.encoding, form.input_format}) digest.add(text.value_or(""));
  return digest;
}

/// Calls `take` at each edge of `file`.
template <typename Take>
void for_each_edge(EdgeList& file, const Log& log, Take take) {
  Progress progress(log, "reading the edges", "B", file.rows().file().bytes_total());
  int64_t rows = 0;
  for (; file.next(); ++rows) {
    take();
    if (rows % 4096 == 0) progress.update(file.rows().file().bytes_read());
  }
  if (rows == 0) reject("{}: the file has a header but no edges", file.rows().file().name());
}

AdjacencyBuilder read_edges(EdgeList& file, const GraphFiles& files, const FeatureBuilder& features, IdCollector& ids,
                            const Log& log) {
  AdjacencyBuilder edges(files.directed);
  std::array<std::string, 128> pending;  // Sources and targets in turn, gathered so that they can be prefetched.
  size_t count = 0;
  const auto add_pending = [&] {
    ids.prefetch(std::span(pending).first(count));
    for (size_t i = 0; i < count; i += 2) edges.add(ids.add(pending[i]), ids.add(pending[i + 1]));
    count = 0;
  };
  for_each_edge(file, log, [&] {
    for (const std::string_view id : {file.source(), file.target()}) {
      if (features.positional()) features.expect_row_for(id, file.rows());
      pending[count++] = id;
    }
    if (count == pending.size()) add_pending();
  });
  add_pending();
  return edges;
}

void write_edge_summary(const EdgeCounts& counts, const EdgeList& file, CacheWriter& cache) {
  write_section(cache, std::span(&counts, 1));
  write_section(cache, file.description());
}

void write_graph(const GraphFiles& files, CacheWriter& cache, const Log& log) {
  EdgeList file(files.edges, files.form);
  IdCollector ids;
  const FeatureBuilder features(files.features, files.form, ids, cache, log);
  AdjacencyBuilder edges = read_edges(file, files, features, ids, log);

  const Node nodes = ids.number(cache);
  features.write_rows(ids, nodes, cache);
  write_section(cache, std::array{features.width()});
  write_section(cache, features.description());
  write_edge_summary(edges.write(nodes, [&](IdCode code) { return ids.node(code); }, cache, log), file, cache);
}

void write_other_edges(const Graph& graph, EdgeList file, CacheWriter& cache, const Log& log) {
  const auto code_of = [&](std::string_view id) {
    if (const std::optional<Node> node = graph.ids().find(id)) return static_cast<IdCode>(*node);
    reject("{}: node {} is not in the graph that the model was trained on\nRemove its edges, or train again with them.",
           file.rows().where(), quote(id));
  };
  AdjacencyBuilder edges(graph.directed());
  for_each_edge(file, log, [&] { edges.add(code_of(file.source()), code_of(file.target())); });
  write_edge_summary(
      edges.write(graph.size(), [](IdCode code) { return static_cast<Node>(code); }, cache, log), file, cache);
}

std::shared_ptr<const CacheEntry> open_entry(const CacheKey& key, const Log& log,
                                             const std::function<void(CacheWriter&)>& build) {
  auto entry = std::make_shared<const CacheEntry>(CacheEntry::open(key, log, build));
  malloc_trim(0);  // The worker that built would otherwise keep that memory beside its share of the table.
  return entry;
}

void note_form(const Log& log, const std::filesystem::path& file, std::span<const char> description) {
  log.note("{}: {}", file.string(), std::string_view(description.data(), description.size()));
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
  const auto missing = std::ranges::find(rows, Features::kNoRow);
  if (missing == rows.end()) return;
  const std::string example = quote(graph.ids().id(static_cast<Node>(missing - rows.begin())));
  bool joined = false;
  for (Node node = 0; node < graph.size() && !joined; ++node) {
    joined = rows[node] != Features::kNoRow && graph.adjacency().degree(node) > 0;
  }
  if (!joined) {
    reject(
        "{}: none of its nodes has a neighbour in {}, which has ids such as {}\n"
        "Put the node first in each row, spelt as in the edges.",
        files.features->string(), files.edges.string(), example);
  }
  log.warn("{} lacks {} of the edges, such as {}; such a node's features are zero", files.features->string(),
           count_of(std::ranges::count(rows, Features::kNoRow), "node"), example);
}

/// A few words among numbers are more often missing values or a stray header than nodes.
void check_ids(const NodeIds& ids, const Log& log) {
  if (ids.numbers.empty() || ids.name_keys.size() > ids.numbers.size()) return;
  for (auto node = static_cast<Node>(ids.numbers.size()); node < ids.size(); ++node) {
    const std::string id = ids.id(node);
    if (id.starts_with('-') && is_integer(id)) continue;
    return log.warn("most ids are plain whole numbers, but not {}; each spelling is a node of its own", quote(id));
  }
}

}  // namespace

Graph Graph::build(const GraphFiles& files, const Log& log) {
  CacheKey key{"graph", kCacheVersion, {files.edges}, settings_of(files.form, files.directed).value()};
  if (files.features) key.files.push_back(*files.features);
  const auto entry = open_entry(key, log, [&](CacheWriter& cache) { write_graph(files, cache, log); });

  Graph graph;
  graph.mappings_ = {entry};
  graph.directed_ = files.directed;
  graph.ids_ = {entry->section<uint64_t>(kNumbers), entry->section<uint64_t>(kNameKeys),
                entry->section<int64_t>(kNameStarts), entry->section<char>(kNameBytes)};
  graph.features_ = features_in(*entry);
  graph.map_edges(*entry, kEdgeSections, files.edges, log);
  if (files.features) note_form(log, *files.features, entry->section<char>(kFeatureNote));
  check_ids(graph.ids(), log);
  check_coverage(graph, files, log);
  graph.note_size(log);
  return graph;
}

Graph Graph::with_edges(const std::filesystem::path& edges, const InputOptions& form, const Log& log) const {
  const CacheKey key{"neighbourhood", kCacheVersion, {edges}, settings_of(form, directed_).add(ids_.digest()).value()};
  const auto entry =
      open_entry(key, log, [&](CacheWriter& cache) { write_other_edges(*this, EdgeList(edges, form), cache, log); });
  Graph graph = *this;
  graph.mappings_.push_back(entry);
  graph.map_edges(*entry, 0, edges, log);
  graph.note_size(log);
  return graph;
}

void Graph::map_edges(const CacheEntry& entry, size_t first, const std::filesystem::path& file, const Log& log) {
  adjacency_ = {entry.section<Node>(first + kNeighbours), entry.section<int64_t>(first + kStarts)};
  counts_ = entry.section<EdgeCounts>(first + kCounts)[0];
  note_form(log, file, entry.section<char>(first + kEdgeNote));
}

void Graph::note_size(const Log& log) const {
  std::string text = fmt::format("{}, {}", count_of(size(), "node"),
                                 count_of(counts_.edges, directed_ ? "directed edge" : "undirected edge"));
  if (features_.width > 0)
    text += ", " + count_of(features_.width, features_.is_sparse() ? "sparse feature" : "feature");
  if (counts_.duplicates > 0) text += "; " + count_of(counts_.duplicates, "duplicate edge") + " merged";
  if (counts_.self_loops > 0) text += "; " + count_of(counts_.self_loops, "self-loop") + " dropped";
  if (counts_.isolated > 0) text += "; " + count_of(counts_.isolated, "node") + " with no neighbour";
  log.note("graph: {}", text);
}

uint64_t Graph::digest() const {
  Digest digest;
  digest.add(ids_.digest()).add_all(adjacency_.starts).add_all(adjacency_.neighbours).add(features_.width);
  for (Node node = 0; node < std::ssize(features_.rows); ++node) {
    const int64_t row = features_.rows[node];
    if (features_.is_sparse() || row == Features::kNoRow) {
      digest.add_all(features_.sparse(node));
    } else {
      digest.add_all(features_.values.subspan(row * features_.width, features_.width));
    }
  }
  return digest.value();
}

}  // namespace lockstep
