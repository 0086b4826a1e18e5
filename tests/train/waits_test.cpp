#include "train/profile/waits.h"

#include <gmock/gmock.h>

#include <functional>

namespace lockstep {
namespace {

using Findings = std::vector<LateWorkerSearch::Finding>;

/// Over 100 steps of a second on three workers, of whom `last(step)` keeps the others waiting `delay` longer.
Findings findings_when(const std::function<int(int)>& last, double delay) {
  LateWorkerSearch search(3);
  Findings findings;
  for (int step = 0; step < 100; ++step) {
    std::vector<double> waits(3, 0.2 + delay);
    waits[last(step)] = 0.2;
    if (const auto finding = search.add_step(1, waits)) findings.push_back(*finding);
  }
  return findings;
}

TEST(Waits, AWorkerThatIsAlwaysLateIsFoundOnceWithWhatItCosts) {
  EXPECT_THAT(findings_when([](int) { return 2; }, 0.3),
              testing::ElementsAre(testing::FieldsAre(2, testing::DoubleNear(0.3, 1e-9))));
  EXPECT_THAT(findings_when([](int step) { return step < 60 ? 0 : 1; }, 0.3),
              testing::ElementsAre(testing::FieldsAre(0, testing::_), testing::FieldsAre(1, testing::_)));
}

TEST(Waits, NoneIsFoundWhenTheyTakeTurnsOrTheDelayIsSlight) {
  EXPECT_TRUE(findings_when([](int step) { return step % 2; }, 0.5).empty());
  EXPECT_TRUE(findings_when([](int) { return 1; }, 0.02).empty());
}

}  // namespace
}  // namespace lockstep
