#include "graph/builder/adjacency_builder.h"

#include <algorithm>
#include <numeric>

#include "base/numbers.h"
#include "graph/builder/section_writer.h"

namespace lockstep {
namespace {

constexpr size_t kBlockArcs = size_t{1} << 22;
/// Arcs are first dealt into bands of this many rows, and each band is then sorted within the processor's cache.
/// Scattering them straight into their rows would miss the cache every time, on a large graph only.
constexpr uint32_t kBandRows = 1U << 13;

}  // namespace

void AdjacencyBuilder::add(IdCode source, IdCode target) {
  if (source == target) {
    ++self_loops_;
    return;
  }
  if (added_++ % kBlockArcs == 0) blocks_.emplace_back().reserve(kBlockArcs);
  blocks_.back().push_back({source, target});
}

std::vector<AdjacencyBuilder::Arcs> AdjacencyBuilder::deal_into_bands(Node nodes,
                                                                      const std::function<Node(IdCode)>& node_of) {
  std::vector<size_t> sizes(divide_up(nodes, kBandRows));
  for (Arcs& block : blocks_) {
    for (Arc& arc : block) {
      arc = {static_cast<uint32_t>(node_of(arc.from)), static_cast<uint32_t>(node_of(arc.to))};
      ++sizes[arc.to / kBandRows];
      if (!directed_) ++sizes[arc.from / kBandRows];
    }
  }
  std::vector<Arcs> bands(sizes.size());
  for (size_t band = 0; band < bands.size(); ++band) bands[band].reserve(sizes[band]);
  for (Arcs& block : blocks_) {
    for (const Arc arc : std::exchange(block, {})) {
      bands[arc.to / kBandRows].push_back(arc);
      if (!directed_) bands[arc.from / kBandRows].push_back({arc.to, arc.from});
    }
  }
  return bands;
}

EdgeCounts AdjacencyBuilder::write(Node nodes, const std::function<Node(IdCode)>& node_of, CacheWriter& cache,
                                   const Log& log) {
  Progress progress(log, "sorting the edges", "nodes", nodes);
  std::vector<Arcs> bands = deal_into_bands(nodes, node_of);
  EdgeCounts counts{.self_loops = self_loops_};
  std::vector<int64_t> starts{0};
  starts.reserve(nodes + size_t{1});
  SectionWriter<Node> neighbours(cache);
  std::vector<Node> by_row;
  for (Arcs& band : bands) {
    // A counting sort by row, after which `ends[row]` has moved from the row's start to its end.
    const Arcs arcs = std::exchange(band, {});
    std::vector<int64_t> ends(std::min<int64_t>(kBandRows, nodes + 1 - std::ssize(starts)));
    for (const Arc arc : arcs) ++ends[arc.to % kBandRows];
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), int64_t{0});
    by_row.resize(arcs.size());
    for (const Arc arc : arcs) by_row[ends[arc.to % kBandRows]++] = static_cast<Node>(arc.from);

    for (int64_t start = 0; const int64_t end : ends) {
      std::span row(by_row.begin() + std::exchange(start, end), by_row.begin() + end);
      std::ranges::sort(row);
      row = row.first(row.size() - std::ranges::unique(row).size());
      neighbours.append(row);
      starts.push_back(starts.back() + std::ssize(row));
      counts.isolated += row.empty() ? 1 : 0;
    }
    progress.update(std::ssize(starts) - 1);
  }
  neighbours.end();
  write_section(cache, starts);
  counts.edges = starts.back() / (directed_ ? 1 : 2);
  counts.duplicates = added_ - counts.edges;
  return counts;
}

}  // namespace lockstep
