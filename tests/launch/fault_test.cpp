#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "base/error.h"
#include "collective/host.h"
#include "launch/launch.h"
#include "process.h"

namespace lockstep::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

bool all_end(const std::vector<pid_t>& workers) {
  const auto has_ended = [](pid_t worker) { return state_of(worker) == '\0' || state_of(worker) == 'Z'; };
  return eventually([&] { return std::ranges::all_of(workers, has_ended); });
}

TEST(Freeze, AStoppedWorkerIsNamedOnceAndEndsTheJob) {
  Process leader("TIMEOUT=3 exec $worker 3 train 5");
  Process last("TIMEOUT=3 exec $worker 3 train 5");
  Process own_mpirun("TIMEOUT=3 exec $mpirun -n 3 $worker 1 train 5");
  const std::array jobs = {std::pair{&leader, 0}, std::pair{&last, 2}, std::pair{&own_mpirun, 1}};
  for (const auto& [job, rank] : jobs) kill(job->workers().at(rank), SIGSTOP);
  for (const auto& [job, rank] : jobs) {
    const Outcome outcome = job->wait();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err,
                HasSubstr(fmt::format("error: worker {} of 3, on {}, has not answered", rank, host_name())));
    EXPECT_EQ(outcome.err.rfind("error: worker"), outcome.err.find("error: worker"));
    EXPECT_TRUE(all_end(job->workers()));
  }
}

TEST(Freeze, TheSupervisorNoticesWhenNoWorkerIsLeftToTell) {
  Process job("TIMEOUT=3 exec $worker 2 train 5");
  for (const pid_t worker : job.workers()) kill(worker, SIGSTOP);
  EXPECT_THAT(job.wait().err, StartsWith("error: worker 0 of 2"));
  EXPECT_TRUE(all_end(job.workers()));
}

TEST(Freeze, SlowWorkIsNoFreezeButIdlingInAStepIs) {
  Process saving("TIMEOUT=3 exec $worker 2 dawdle asleep outside");
  Process computing("TIMEOUT=3 exec $worker 2 dawdle computing in-step");
  Process stuck("TIMEOUT=3 exec $worker 2 dawdle asleep in-step");
  EXPECT_EQ(saving.wait().status, 0);
  EXPECT_EQ(computing.wait().status, 0);
  EXPECT_THAT(stuck.wait().err, AllOf(StartsWith("error: worker 1 of 2"), HasSubstr("has done no work")));
}

TEST(Freeze, AWholeJobMayBeSuspendedForLongerThanTheTimeout) {
  Process job("TIMEOUT=3 exec $worker 2 train 5");
  job.workers();
  kill(job.id(), SIGTSTP);
  std::this_thread::sleep_for(3500ms);
  kill(job.id(), SIGCONT);
  std::this_thread::sleep_for(300ms);
  kill(job.id(), SIGTERM);
  EXPECT_EQ(job.wait().err, "saved after signal 15\n");
}

TEST(Faults, WorkersEndWhenTheUsersOwnMpirunIsKilled) {
  Process job("exec $mpirun -n 2 $worker 1 hang");
  const std::vector<pid_t> workers = job.workers();
  kill(job.id(), SIGKILL);
  EXPECT_TRUE(all_end(workers));
}

TEST(Restarts, AJobStartsAgainAsOftenAsAllowedAndKnowsIt) {
  Process recovers("RESTARTS=3 exec $worker 2 crash 1");
  Process gives_up("RESTARTS=1 exec $worker 2 crash 2");
  const Outcome recovered = recovers.wait();
  EXPECT_EQ(recovered.status, 0);
  EXPECT_EQ(recovered.out, fmt::format("{0}:0\n{0}:1\n", recovered.out.substr(0, recovered.out.find(':'))));
  EXPECT_THAT(recovered.err, AllOf(StartsWith("error: worker 1 of 2"), EndsWith("restart 1 of 3, in 1 s\n")));
  const Outcome failed = gives_up.wait();
  EXPECT_EQ(failed.status, 1);
  EXPECT_EQ(std::ranges::count(failed.out, '\n'), 2);
  EXPECT_NE(failed.out.substr(0, 16), recovered.out.substr(0, 16));
}

TEST(Restarts, NoneFollowsBadInputASharedErrorOrASignal) {
  EXPECT_EQ(run("RESTARTS=1 $worker 2 fail-together input").err, "error: bad row on 1\n");
  EXPECT_EQ(run("RESTARTS=1 $worker 2 fail-together other").err, "error: broke on 1\n");
  Process job("RESTARTS=1 exec $worker 2 hang");
  kill(job.workers().at(1), SIGTERM);
  EXPECT_EQ(job.wait().status, 143);
}

TEST(Hosts, ACountIsOptional) {
  const std::vector<HostShare> hosts = parse_hosts("a:2, me@node-7.lab,10.0.0.3:16");
  ASSERT_EQ(hosts.size(), 3);
  EXPECT_THAT(hosts[0], testing::FieldsAre("a", 2));
  EXPECT_THAT(hosts[1], testing::FieldsAre("me@node-7.lab", 1));
  EXPECT_THAT(hosts[2], testing::FieldsAre("10.0.0.3", 16));
}

TEST(Hosts, WhatIsNoListOfHostsIsRefused) {
  for (const char* text : {"", "a:", "a:0", "a:-1", "a:two", "a:2:2", ":2", "a,,b", "a b", "-v", "a;b", "a:2,a:2"}) {
    EXPECT_THROW(parse_hosts(text), InputError) << text;
  }
}

}  // namespace
}  // namespace lockstep::test
