#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "collective/host.h"
#include "launch/supervisor_channel.h"
#include "process.h"

namespace lockstep::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

void expect_gone(const std::vector<pid_t>& workers) {
  for (const pid_t worker : workers) EXPECT_EQ(state_of(worker), '\0');
}

std::filesystem::path job_folder_of(pid_t worker) {
  const std::string variables = read_file(fmt::format("/proc/{}/environ", worker));
  const std::string name = std::string(kJobFolderVariable) + '=';
  return variables.c_str() + variables.find(name) + name.size();
}

/// The addresses, in the kernel's hexadecimal, at which a process of `session` takes TCP connections or UDP datagrams.
std::vector<std::string> addresses_open_in(pid_t session) {
  namespace fs = std::filesystem;
  std::vector<std::string> addresses;
  std::error_code gone;
  for (const fs::path& process : fs::directory_iterator("/proc")) {
    const auto id = static_cast<pid_t>(std::strtol(process.filename().c_str(), nullptr, 10));
    if (id <= 0 || getsid(id) != session) continue;
    std::set<std::string> files;
    for (const fs::path& file : fs::directory_iterator(process / "fd", gone))
      files.insert(fs::read_symlink(file, gone));
    for (const std::string table : {"tcp", "tcp6", "udp", "udp6"}) {
      std::ifstream rows(process / "net" / table);
      for (std::string row; std::getline(rows, row);) {
        std::istringstream words(row);
        const std::vector<std::string> cells(std::istream_iterator<std::string>(words), {});
        const bool listens = cells.at(3) == "0A" || table.starts_with("udp");
        if (listens && files.contains("socket:[" + cells.at(9) + ']')) addresses.push_back(cells[1]);
      }
    }
  }
  return addresses;
}

TEST(Launch, ALocalJobListensOnLoopbackAlone) {
  Process job("NCCL_SOCKET_IFNAME=eth0 exec $worker 2 hang");
  const pid_t worker = job.workers().at(1);
  EXPECT_THAT(addresses_open_in(getsid(worker)), testing::ElementsAre(StartsWith("0100007F:")));
  EXPECT_THAT(addresses_open_in(job.id()), testing::IsEmpty());
  EXPECT_THAT(read_file(fmt::format("/proc/{}/environ", worker)), HasSubstr("NCCL_SOCKET_IFNAME=lo"));
}

TEST(Launch, TheEndOfThePmixServerEndsTheJob) {
  Process job("exec $worker 2 hang");
  const std::vector<pid_t> workers = job.workers();
  kill(getsid(workers.at(0)), SIGKILL);
  const Outcome outcome = job.wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("before the job was done"));
  expect_gone(workers);
}

TEST(Launch, WorkersShareTheCoresUnboundAndOnlyTheLeaderSpeaks) {
  const Outcome outcome = run("env -i $worker 3 describe");
  std::string expected;
  for (const int rank : {0, 1, 2}) {
    expected += fmt::format("{0}/3 local {0}/3 threads {1} cores {2}\n", rank, std::max(1, available_cores() / 3),
                            allowed_cores().size());
  }
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, expected);
  EXPECT_EQ(outcome.err, "style plain\n");
}

TEST(Launch, WorkersStayWithinTheUsersAffinityMask) {
  const std::string command = fmt::format("taskset -c {} $worker 2 describe", allowed_cores().back());
  EXPECT_EQ(run(command).out, "0/2 local 0/2 threads 1 cores 1\n1/2 local 1/2 threads 1 cores 1\n");
}

TEST(Launch, ArgumentsPassUnharmed) {
  EXPECT_EQ(run(R"($worker 2 echo : -n 5 --mca btl x 'a b' '' "it's" '$HOME *\' --help)").out,
            "[:][-n][5][--mca][btl][x][a b][][it's][$HOME *\\][--help]\n");
}

TEST(Launch, JobsSideBySideDoNotCollide) {
  EXPECT_EQ(run("for i in 1 2 3 4; do $worker 2 echo $i & done | sort").out, "[1]\n[2]\n[3]\n[4]\n");
}

TEST(Launch, TheLeaderReadsAFileOrAPipeOrNothing) {
  EXPECT_EQ(run("seq 200000 >in; cat in | $worker 2 copy | cmp - in && $worker 2 copy <in | cmp - in").status, 0);
  EXPECT_EQ(run("$worker 2 copy <&-").status, 0);
}

TEST(Launch, InputIsReadOnlyAsFarAsItIsNeeded) {
  EXPECT_EQ(run("echo unread | { $worker 2 echo; cat; }").out, "[]\nunread\n");
}

TEST(Launch, ClosingTheOutputEndsTheJobQuietly) {
  const Outcome outcome = run("yes | { $worker 2 copy; echo $? >&2; } | head -n 1");
  EXPECT_EQ(outcome.out, "y\n");
  EXPECT_EQ(outcome.err, "141\n");
}

TEST(Launch, TheLeaderUsesTheTerminal) {
  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  ASSERT_EQ(unlockpt(terminal.get()), 0);
  const std::string name = ptsname(terminal.get());
  const Descriptor kept_open(open(name.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  write_all(terminal, "typed\n\x04", name);
  // The shell leads a session, so opening the terminal makes it the controlling one.
  EXPECT_EQ(run(fmt::format("exec <{0} 2>{0}; $worker 2 copy; $worker 2 describe >/dev/null", name)).out, "typed\n");
  std::string shown(200, '\0');
  ASSERT_GT(read(terminal.get(), shown.data(), shown.size()), 0);
  EXPECT_THAT(shown, HasSubstr("style terminal"));
}

TEST(Launch, AWorkerThatIsKilledEndsTheJobWithOneMessage) {
  for (const int signal : {SIGKILL, SIGSEGV}) {
    Process job("ulimit -c 0; exec $worker 3 hang");
    const std::vector<pid_t> workers = job.workers();
    const std::filesystem::path folder = job_folder_of(workers.at(2));
    kill(workers.at(2), signal);
    const Outcome outcome = job.wait();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, AllOf(StartsWith("error: worker 2 of 3"), HasSubstr(fmt::format("signal {} ", signal))));
    EXPECT_LE(std::ranges::count(outcome.err, '\n'), 2);
    expect_gone(workers);
    EXPECT_FALSE(std::filesystem::exists(folder));
  }
}

TEST(Launch, AWorkerThatLeavesEarlyFailsTheJob) {
  const Outcome outcome = run("$worker 2 leave exit");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(StartsWith("error: worker 1 of 2"), HasSubstr("before the job was done")));
}

TEST(Launch, AnAbortGivesItsStatusAndNoNoise) {
  Process job("$worker 3 leave abort");
  const Outcome outcome = job.wait();
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.err, "");
  expect_gone(job.workers());
}

TEST(Launch, AFailureToStartShowsWhatOpenMpiSaid) {
  const Outcome outcome = run("OMPI_MCA_bml=absent $worker 2 describe");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(StartsWith("error: "), HasSubstr("absent")));
}

TEST(Launch, WorkersEndAndTidyUpWhenTheSupervisorIsKilled) {
  Process job("exec $worker 3 hang");
  const std::vector<pid_t> workers = job.workers();
  const std::filesystem::path folder = job_folder_of(workers.at(0));
  kill(job.id(), SIGKILL);
  for (const pid_t worker : workers) {
    EXPECT_TRUE(eventually([&] { return state_of(worker) == '\0' || state_of(worker) == 'Z'; }));
  }
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST(Signals, TrainingSavesAndReturnsTheSignalThatTheUserSent) {
  for (const auto& [workers, signal] :
       {std::pair{1, SIGINT}, std::pair{3, SIGINT}, std::pair{2, SIGTERM}, std::pair{2, SIGUSR1}}) {
    Process job(fmt::format("exec $worker {} train 5", workers));
    const std::vector<pid_t> processes = job.workers();
    kill(job.id(), signal);
    kill(-job.id(), signal);  // As `timeout` does.
    const Outcome outcome = job.wait();
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_EQ(outcome.err, fmt::format("saved after signal {}\n", signal));
    expect_gone(processes);
  }
}

TEST(Signals, OneWorkersSignalStopsAll) {
  Process job("exec $worker 3 train 5");
  kill(job.workers().at(1), SIGTERM);
  EXPECT_EQ(job.wait().status, 143);
}

TEST(Signals, TheUsersOwnMpirunPassesOnSigusr1) {
  Process job("exec $mpirun -n 2 $worker 1 train 5");
  job.workers();
  kill(job.id(), SIGUSR1);
  const Outcome outcome = job.wait();
  EXPECT_EQ(outcome.status, 128 + SIGUSR1);
  EXPECT_THAT(outcome.err, HasSubstr("saved after signal"));
}

TEST(Signals, ASecondInterruptDoesNotWaitForTheStep) {
  for (const int workers : {1, 2}) {
    Process job(fmt::format("exec $worker {} train 60000", workers));
    const std::vector<pid_t> processes = job.workers();
    kill(job.id(), SIGINT);
    std::this_thread::sleep_for(300ms);
    kill(job.id(), SIGINT);
    EXPECT_EQ(job.wait().status, 130);
    expect_gone(processes);
  }
}

TEST(Signals, OutsideTrainingTheJobEndsQuietly) {
  Process job("exec $worker 3 hang");
  const std::vector<pid_t> workers = job.workers();
  kill(job.id(), SIGINT);
  const Outcome outcome = job.wait();
  EXPECT_EQ(outcome.status, 130);
  EXPECT_EQ(outcome.err, "");
  expect_gone(workers);
}

TEST(Signals, AJobEndsQuietlyAtAnyMomentOfItsStart) {
  for (auto delay = 10ms; delay < 300ms; delay += delay / 2) {
    Process job("exec $worker 3 hang");
    std::this_thread::sleep_for(delay);
    kill(job.id(), SIGTERM);
    const Outcome outcome = job.wait();
    EXPECT_THAT(outcome.status, testing::AnyOf(143, -SIGTERM));  // A shell shows both as 143.
    EXPECT_EQ(outcome.err, "");
  }
}

TEST(Signals, SuspendingTheSupervisorSuspendsTheWorkers) {
  Process job("exec $worker 2 train 5");
  const pid_t worker = job.workers().at(1);
  kill(job.id(), SIGTSTP);
  EXPECT_TRUE(eventually([&] { return state_of(worker) == 'T' && state_of(job.id()) == 'T'; }));
  kill(job.id(), SIGCONT);
  kill(job.id(), SIGTERM);
  EXPECT_EQ(job.wait().err, "saved after signal 15\n");
}

}  // namespace
}  // namespace lockstep::test
