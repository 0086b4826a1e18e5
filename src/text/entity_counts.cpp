#include "text/entity_counts.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace lockstep {
namespace {

constexpr size_t kGold = 0;
constexpr size_t kFound = 1;
constexpr size_t kBoth = 2;
constexpr size_t kCounts = 3;

double ratio(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

EntityCounts::EntityCounts(std::vector<std::string> types)
    : types_(std::move(types)), counts_(types_.size() * kCounts) {}

void EntityCounts::add(std::span<const Entity> gold, std::span<const Entity> found) {
  std::vector<Entity> sorted(gold.begin(), gold.end());
  std::ranges::sort(sorted);
  for (const Entity& entity : gold) ++counts_[place_of(entity) + kGold];
  for (const Entity& entity : found) {
    ++counts_[place_of(entity) + kFound];
    if (std::ranges::binary_search(sorted, entity)) ++counts_[place_of(entity) + kBoth];
  }
}

EntityScores EntityCounts::overall() const { return scores(0, types_.size()); }

EntityScores EntityCounts::of_type(size_t type) const { return scores(type, type + 1); }

size_t EntityCounts::place_of(const Entity& entity) const {
  const auto type = std::ranges::find(types_, entity.type);
  if (type == types_.end()) fail("the entity type {} is not among {}", quote(entity.type), list_names(types_));
  return static_cast<size_t>(type - types_.begin()) * kCounts;
}

EntityScores EntityCounts::scores(size_t first_type, size_t end_type) const {
  std::array<int64_t, kCounts> sums{};
  for (size_t i = first_type * kCounts; i < end_type * kCounts; ++i) sums[i % kCounts] += counts_.at(i);
  return {.precision = ratio(sums[kBoth], sums[kFound]),
          .recall = ratio(sums[kBoth], sums[kGold]),
          .f1 = ratio(2 * sums[kBoth], sums[kGold] + sums[kFound]),
          .support = sums[kGold]};
}

}  // namespace lockstep
