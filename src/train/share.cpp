#include "train/share.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "base/numbers.h"

namespace lockstep {
namespace {

/// Gives each pick, the costliest first, to the least loaded part that has room.
std::vector<std::vector<Pick>> balance(std::vector<Pick> picks, int64_t count, int64_t room) {
  std::ranges::stable_sort(picks, std::greater(), &Pick::cost);
  using Load = std::pair<int64_t, int64_t>;  // The cost so far, and the part.
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int64_t part = 0; part < count; ++part) loads.emplace(0, part);

  std::vector<std::vector<Pick>> parts(count);
  for (const Pick& pick : picks) {
    const auto [load, part] = loads.top();
    loads.pop();
    parts[part].push_back(pick);
    if (std::ssize(parts[part]) < room) loads.emplace(load + std::max<int64_t>(pick.cost, 1), part);
  }
  for (std::vector<Pick>& part : parts) std::ranges::sort(part, {}, &Pick::place);
  return parts;
}

}  // namespace

std::vector<std::vector<Pick>> share_of(std::span<const Pick> batch, const Division& division) {
  if (division.rank >= division.workers) return {};
  std::vector<Pick> own = balance({batch.begin(), batch.end()}, division.workers, std::ssize(batch))[division.rank];
  const int64_t size = std::ssize(own);
  if (size == 0) return {};
  const int64_t room = division.most_at_once.value_or(size);
  return balance(std::move(own), std::clamp(division.parts, divide_up(size, room), size), room);
}

}  // namespace lockstep
