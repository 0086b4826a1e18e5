#include "collective/group.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "collective/host.h"
#include "process.h"

namespace lockstep::test {
namespace {

using testing::HasSubstr;

/// The scenario checks its own results, on every worker.
void expect_to_pass(const std::string& scenario) {
  for (const int workers : {1, 2, 3, 4}) {
    const Outcome outcome = run(fmt::format("$worker {} {}", workers, scenario));
    EXPECT_EQ(outcome.status, 0) << workers << " workers";
    EXPECT_EQ(outcome.err, "") << workers << " workers";
  }
}

TEST(Group, SumsHaveTheBitsOfAPlainSumInRankOrder) { expect_to_pass("reductions"); }

TEST(Group, ExchangesUnevenAmountsInTheWholeAndInSubgroups) { expect_to_pass("exchanges"); }

TEST(Group, BackgroundSumsEndInOrderWithoutTheCallersHelp) { expect_to_pass("background-sums"); }

TEST(Group, WorksWhereProcessesMayNotReadEachOthersMemory) {
  EXPECT_EQ(run("OMPI_MCA_smsc=^cma $worker 3 background-sums").status, 0);
}

TEST(Group, WaitingLeavesTheCoreFree) { EXPECT_LT(std::stod(run("$worker 3 idle-waits").out), 0.2); }

// Needs 5 GB of memory.
TEST(Group, DISABLED_SendsMoreThanAnIntCanCount) { EXPECT_EQ(run("$worker 2 long-message").status, 0); }

TEST(Group, RefusesCountsThatDoNotMatchTheValues) {
  EXPECT_THROW(Group().all_to_all<float>(std::vector<float>(3), std::vector<int64_t>{2}), Error);
}

TEST(Group, AllThrowTheErrorOfTheLowestRankAsTheSameKind) {
  for (const auto& [kind, status, message] :
       {std::tuple{"input", 2, "error: bad row on 1\n"}, std::tuple{"other", 1, "error: broke on 1\n"},
        std::tuple{"interrupt", 143, "stopped on 1\n"}}) {
    const Outcome outcome = run(fmt::format("$worker 3 fail-together {}", kind));
    EXPECT_EQ(outcome.status, status);
    EXPECT_EQ(outcome.err, message);
  }
}

TEST(Group, ADifferenceIsNamedWithItsValuesAndHosts) {
  const Outcome outcome = run("$worker 3 disagree");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err,
              HasSubstr(fmt::format(R"(--lr: worker 0 on {0} has "0.1", but worker 2 on {0} has "0.2")", host_name())));
}

TEST(Group, OneWorkerOfManyDoesNotSpeakForAll) {
  try {
    Group().stop_together(InputError("mine"));
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(), "mine");
    EXPECT_FALSE(known_to_all(error));
  }
}

}  // namespace
}  // namespace lockstep::test
