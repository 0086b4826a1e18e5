#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "data/input_options.h"
#include "graph/adjacency.h"
#include "graph/features.h"
#include "graph/node_ids.h"

namespace lockstep {

class CacheEntry;

/// How a graph's files were read. A model keeps it, and reads later files the same way.
struct GraphSchema {
  bool bipartite = false;
  Cells ends;                             ///< The edges' two columns, if they had names or flags.
  std::optional<FeatureSchema> features;  ///< Absent for .npy, and where they were read as `numbers_only`.

  /// Throws an InputError that starts with `where`.
  static GraphSchema from_json(std::string_view text, const std::string& where);
  Json to_json() const;
};

struct GraphFiles {
  std::filesystem::path edges;
  std::optional<std::filesystem::path> features;  ///< Text, or .npy with a row for each of the ids 0 to n - 1.
  bool directed = false;
  /// The flags given for the file of labels. Its delimiter and header apply to these files only where they fit.
  InputOptions form;
  /// An edge's two ends are of different kinds, whose ids are kept apart. Features are of the first kind.
  bool bipartite = false;
  LabelColumns labels;                ///< Of the training file. They are never features.
  bool features_hold_labels = false;  ///< The file of features is the training file.
  /// For a run or a model with no feature schema: every column but the node's is a number, and indices stay as they
  /// are.
  bool numbers_only = false;
  std::optional<GraphSchema> trained;
};

/// Nodes, edges and features, memory-mapped, so that the workers on a host share one copy. It never changes, any
/// thread may read it, and a copy is another handle on the same memory. The views that it gives live as long as it.
class Graph {
 public:
  /// The name of the file that `save` writes.
  static constexpr const char* kFileName = "graph.safetensors";

  /// Reads the files into the cache, unless it holds them already, and tells `log` what they had. Every worker may
  /// call this at once: one builds. Throws an InputError that names file and line.
  static Graph build(const GraphFiles& files, const Log& log);
  /// Maps what `save` wrote. Throws an InputError if that is missing, damaged or of a later version.
  static Graph open(const std::filesystem::path& folder);

  /// The same nodes, numbered as here, and the same features and direction, with the edges of another file.
  /// An edge to a node that this graph lacks is an InputError.
  Graph with_edges(const std::filesystem::path& edges, const InputOptions& form, const Log& log) const;

  /// Another graph for a model that was trained on this one: read by this one's schema, and standardised as this is.
  /// Throws an InputError for features that don't fit.
  Graph with_files(const std::filesystem::path& edges, const std::filesystem::path& features, const InputOptions& form,
                   const Log& log) const;
  /// The same, with its dense features standardised by their own statistics. `save` stores those.
  Graph standardised() const;

  /// Writes kFileName in `folder`, atomically.
  void save(const std::filesystem::path& folder) const;

  Node size() const { return ids_.size(); }
  bool directed() const { return directed_; }
  const GraphSchema& schema() const { return *schema_; }
  const NodeIds& ids() const { return ids_; }
  const Adjacency& adjacency() const { return adjacency_; }
  const Features& features() const { return features_; }
  const EdgeCounts& counts() const { return counts_; }
  /// Of the ids, the adjacency and the features, whatever the order and the spelling of their files. It reads the
  /// whole graph, so keep the result.
  uint64_t digest() const;

 private:
  Graph() = default;
  void map_edges(const CacheEntry& entry, size_t first, const std::filesystem::path& file, const Log& log);
  void note_size(const Log& log) const;

  std::vector<std::shared_ptr<const void>> mappings_;
  bool directed_ = false;
  std::shared_ptr<const GraphSchema> schema_;
  NodeIds ids_;
  Adjacency adjacency_;
  Features features_;
  EdgeCounts counts_;
};

}  // namespace lockstep
