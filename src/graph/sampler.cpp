#include "graph/sampler.h"

#include <algorithm>
#include <thread>

#include "graph/distinct.h"

namespace lockstep {
namespace {

/// How many nodes ahead to ask for memory. Nearly every row of a large graph is a cache miss.
constexpr size_t kLookAhead = 8;
/// Starting a thread costs about as much as a few thousand samples.
constexpr int64_t kSamplesPerThread = 20'000;

/// Floyd's algorithm: a draw for each one chosen, however long the row is.
void choose_few(std::span<const Node> row, std::span<Node> chosen, Random random) {
  for (size_t count = 0; count < chosen.size(); ++count) {
    const size_t last = row.size() - chosen.size() + count;
    const auto place = static_cast<int32_t>(random.below(last + 1, count));
    const bool taken = std::ranges::count(chosen.first(count), place) > 0;
    chosen[count] = taken ? static_cast<int32_t>(last) : place;
  }
  for (Node& place : chosen) place = row[place];
}

/// Selection sampling: a draw for each in the row, and no search among those chosen.
void choose_many(std::span<const Node> row, std::span<Node> chosen, Random random) {
  for (size_t place = 0, count = 0; count < chosen.size(); ++place) {
    if (random.below(row.size() - place, place) < chosen.size() - count) chosen[count++] = row[place];
  }
}

void choose(std::span<const Node> row, std::span<Node> chosen, bool shuffled, Random random) {
  if (chosen.size() == row.size()) {
    std::ranges::copy(row, chosen.begin());
  } else if (chosen.size() * chosen.size() <= 32 * row.size()) {
    choose_few(row, chosen, random);
  } else {
    choose_many(row, chosen, random);
  }
  // The counters up to the row's length may have been used for choosing.
  for (size_t i = 1; shuffled && i < chosen.size(); ++i)
    std::swap(chosen[i], chosen[random.below(i + 1, row.size() + i)]);
}

/// Calls `work(begin, end)` on parts of [0, count). These are plain threads because sampling runs beside a training
/// step, whose cores a second OpenMP team would go on spinning on.
template <typename Work>
void in_parallel(size_t count, size_t parts, const Work& work) {
  std::vector<std::jthread> helpers;
  for (size_t part = 1; part < parts; ++part)
    helpers.emplace_back(work, count * part / parts, count * (part + 1) / parts);
  work(0, count / parts);
}

/// A block whose `neighbours` are still nodes of the graph.
Block sample_hop(const Adjacency& graph, std::span<const Node> nodes, int32_t most, const NeighbourSampling& sampling,
                 Random random) {
  Block block{.starts = std::vector<int64_t>(nodes.size() + 1)};
  for (size_t i = 0; i < nodes.size(); ++i) {
    block.starts[i + 1] = block.starts[i] + std::min<int64_t>(graph.degree(nodes[i]), most);
  }
  block.neighbours.resize(block.starts.back());
  const int64_t threads =
      std::max<int64_t>(1, std::min<int64_t>(block.starts.back() / kSamplesPerThread, sampling.threads));
  in_parallel(nodes.size(), threads, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (i + kLookAhead < end) {
        const std::span<const Node> coming = graph.of(nodes[i + kLookAhead]);
        __builtin_prefetch(coming.data());
        __builtin_prefetch(coming.data() + coming.size());
      }
      const std::span chosen(block.neighbours.data() + block.starts[i], block.neighbours.data() + block.starts[i + 1]);
      choose(graph.of(nodes[i]), chosen, sampling.shuffled, random(nodes[i]));
    }
  });
  return block;
}

}  // namespace

Neighbourhood sample_neighbourhood(const Adjacency& graph, std::span<const Node> seeds,
                                   const NeighbourSampling& sampling, Random random) {
  const size_t layers = sampling.samples.size();
  const size_t graph_size = graph.starts.size() - 1;
  Neighbourhood result{.blocks = std::vector<Block>(layers), .seeds = {seeds.begin(), seeds.end()}};
  index_distinct(result.seeds, result.nodes, graph_size);
  for (size_t hop = 0; hop < layers; ++hop) {
    const size_t layer = layers - 1 - hop;
    Block& block = result.blocks[layer];
    block = sample_hop(graph, result.nodes, sampling.samples[hop], sampling, random(layer));
    index_distinct(block.neighbours, result.nodes, graph_size);
    block.sources = static_cast<int32_t>(result.nodes.size());
  }
  return result;
}

}  // namespace lockstep
