#pragma once

#include <cstddef>

#include "graph/graph.h"
#include "io/cache.h"

namespace lockstep {

/// Raise it with any change to the sections, or to how a file is read.
constexpr int kGraphCacheVersion = 2;

/// A cache entry's sections, in order. Those of a report and of a schema are JSON.
enum GraphSection : size_t {
  kFeatureValues,
  kPairStarts,
  kNumbers,
  kNameKeys,
  kNameStarts,
  kNameBytes,
  kFeatureRows,
  kFeatureWidth,
  kFeatureReport,
  kSchema,
  kEdgeSections,
};
/// The sections for edges, from kEdgeSections on, or from 0 in an entry that holds nothing else.
enum EdgeSection : size_t { kNeighbours, kStarts, kCounts, kEdgeReport };

/// Reads the files, and writes all the sections.
void write_graph(const GraphFiles& files, CacheWriter& cache, const Log& log);

/// Writes only the sections for edges, between the nodes of `graph`.
void write_other_edges(const Graph& graph, const std::filesystem::path& path, const InputOptions& form,
                       CacheWriter& cache, const Log& log);

/// Tells `log` what a report section says of `file`: its form, its columns and any doubts.
void show_report(std::span<const char> section, const std::filesystem::path& file, const Log& log);

}  // namespace lockstep
