#include "train/share.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/random.h"

namespace lockstep {
namespace {

TEST(Share, EveryExampleGoesToOneWorkerAndCostsAreBalanced) {
  for (int trial = 0; trial < 300; ++trial) {
    const Random random = Random(5)(trial);
    const auto draw = [&](int64_t most, int counter) { return static_cast<int64_t>(1 + random.below(most, counter)); };
    std::vector<BatchItem> batch(draw(40, 0));
    for (int i = 0; i < std::ssize(batch); ++i) batch[i] = {100 + i, i, draw(50, 10 + i)};
    Division division{.workers = static_cast<int>(draw(6, 1)), .parts = draw(4, 2)};
    if (trial % 2 == 0) division.most_at_once = draw(5, 3);

    std::vector<int> seen(batch.size());
    std::vector<int64_t> loads;
    for (; division.rank < division.workers; ++division.rank) {
      const auto parts = share_of(batch, division);
      int64_t& load = loads.emplace_back();
      int64_t examples = 0;
      for (const std::vector<BatchItem>& part : parts) {
        ASSERT_FALSE(part.empty());
        ASSERT_LE(std::ssize(part), division.most_at_once.value_or(40));
        for (const BatchItem& item : part) {
          ++seen[item.place];
          ++examples;
          load += item.cost;
        }
      }
      ASSERT_GE(std::ssize(parts), std::min(division.parts, examples));
    }
    ASSERT_EQ(std::ranges::count(seen, 1), std::ssize(batch));
    ASSERT_LE(std::ranges::max(loads) - std::ranges::min(loads), std::ranges::max(batch, {}, &BatchItem::cost).cost);
  }
}

}  // namespace
}  // namespace lockstep
