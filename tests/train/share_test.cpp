#include "train/share.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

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

TEST(Share, ChunksStayWholeAndAMicroBatchIsTooLargeOnlyAsOneChunk) {
  for (int trial = 0; trial < 300; ++trial) {
    const Random random = Random(6)(trial);
    const auto draw = [&](int64_t most, int counter) { return static_cast<int64_t>(1 + random.below(most, counter)); };
    std::vector<BatchItem> batch(draw(90, 0));
    for (int i = 0; i < std::ssize(batch); ++i) batch[i] = {i, i, draw(150, 10 + i)};
    const std::vector<Chunk> chunks = cut_into_chunks(batch);
    std::map<int64_t, size_t> left;  // The size of each, by its first place.
    size_t examples = 0;
    for (const Chunk& chunk : chunks) examples += left[chunk.at(0).place] = chunk.size();
    ASSERT_EQ(examples, batch.size());

    Division division{.workers = static_cast<int>(draw(6, 1)), .parts = draw(4, 2), .most_at_once = draw(20, 3)};
    for (; division.rank < division.workers; ++division.rank) {
      for (const std::vector<Chunk>& micro_batch : share_of_chunks(chunks, division)) {
        int64_t size = 0;
        for (const Chunk& chunk : micro_batch) {
          ASSERT_EQ(left.extract(chunk[0].place).mapped(), chunk.size());
          size += std::ssize(chunk);
        }
        ASSERT_TRUE(micro_batch.size() == 1 || (size > 0 && size <= *division.most_at_once));
      }
    }
    ASSERT_TRUE(left.empty());
  }
}

}  // namespace
}  // namespace lockstep
