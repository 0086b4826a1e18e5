#include "train/share.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "base/numbers.h"

namespace lockstep {
namespace {

/// Gives each pick, the costliest first, to the least loaded part that has room.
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

}  // namespace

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
