#include "train/share.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "base/numbers.h"

namespace lockstep {
namespace {

/// Gives each item, the costliest first, to the least loaded part that has room.
std::vector<std::vector<BatchItem>> balance(std::vector<BatchItem> items, int64_t count, int64_t room) {
  std::ranges::stable_sort(items, std::greater(), &BatchItem::cost);
  using Load = std::pair<int64_t, int64_t>;  // The cost so far, and the part.
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int64_t part = 0; part < count; ++part) loads.emplace(0, part);

  std::vector<std::vector<BatchItem>> parts(count);
  for (const BatchItem& item : items) {
    const auto [load, part] = loads.top();
    loads.pop();
    parts[part].push_back(item);
    if (std::ssize(parts[part]) < room) loads.emplace(load + std::max<int64_t>(item.cost, 1), part);
  }
  for (std::vector<BatchItem>& part : parts) std::ranges::sort(part, {}, &BatchItem::place);
  return parts;
}

int64_t cost_of(std::span<const BatchItem> items) {
  int64_t cost = 0;
  for (const BatchItem& item : items) cost += item.cost;
  return cost;
}

}  // namespace

int64_t count_chunks(int64_t examples, int64_t cost) {
  constexpr int64_t kTogether = 4;
  constexpr int64_t kMostCost = 256;
  return std::min(examples, kTogether * std::max<int64_t>(1, divide_up(cost, kTogether * kMostCost)));
}

std::vector<Chunk> cut_into_chunks(std::span<const BatchItem> batch) {
  return balance({batch.begin(), batch.end()}, count_chunks(std::ssize(batch), cost_of(batch)), std::ssize(batch));
}

std::vector<std::vector<Chunk>> share_of_chunks(std::span<const Chunk> chunks, const Division& division) {
  std::vector<BatchItem> items;
  for (const Chunk& chunk : chunks) items.push_back({std::ssize(items), std::ssize(items), cost_of(chunk)});
  std::vector<std::vector<Chunk>> micro_batches;
  for (const auto& part : share_of(items, {division.workers, division.rank, division.parts})) {
    micro_batches.emplace_back();
    for (int64_t examples = 0; const BatchItem& item : part) {
      const Chunk& chunk = chunks[item.example];
      if (examples > 0 && division.most_at_once && examples + std::ssize(chunk) > *division.most_at_once) {
        micro_batches.emplace_back();
        examples = 0;
      }
      micro_batches.back().push_back(chunk);
      examples += std::ssize(chunk);
    }
  }
  return micro_batches;
}

std::vector<std::vector<BatchItem>> share_of(std::span<const BatchItem> batch, const Division& division) {
  if (division.rank >= division.workers) return {};
  std::vector<BatchItem> own =
      balance({batch.begin(), batch.end()}, division.workers, std::ssize(batch))[division.rank];
  const int64_t size = std::ssize(own);
  if (size == 0) return {};
  const int64_t room = division.most_at_once.value_or(size);
  return balance(std::move(own), std::clamp(division.parts, divide_up(size, room), size), room);
}

}  // namespace lockstep
