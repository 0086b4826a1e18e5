#include "launch/supervisor/session.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "collective/exit_status.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

/// Being a subreaper belongs to the whole process, and lasts while any Session does.
int open_sessions = 0;

/// Starts the leader of a new session, which gets `orphan_signal` if this process is killed.
pid_t start_session(const std::function<void()>& lead, const Streams& streams, int orphan_signal) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail("can't start the workers: {}", std::strerror(errno));
  if (child > 0) return child;

  setsid();
  prctl(PR_SET_PDEATHSIG, orphan_signal);
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(streams[number], number);
  try {
    if (getppid() == parent) lead();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  std::_Exit(kFailureStatus);
}

/// mpirun gives each worker a process group of its own, so only the session tells which they are.
std::vector<pid_t> processes_in(pid_t session) {
  std::vector<pid_t> processes;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc", ignored)) {
    const auto process = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (process > 0 && process != session && getsid(process) == session) processes.push_back(process);
  }
  return processes;
}

}  // namespace

JobFolder::JobFolder() {
  // Shared memory needs a few megabytes a worker, and a container's /dev/shm may be all but full.
  constexpr uintmax_t kLeastFreeBytes = 32 << 20;
  std::error_code problem;
  for (const fs::path& parent : {fs::path("/dev/shm"), fs::temp_directory_path(problem), fs::path("/tmp")}) {
    std::string name = parent / "lockstep-XXXXXX";
    if (fs::space(parent, problem).available < kLeastFreeBytes || problem || mkdtemp(name.data()) == nullptr) continue;
    path_ = fs::absolute(name);
    return;
  }
  fail("can't make a folder for the workers in /dev/shm or /tmp\nSet TMPDIR to a folder with room that you can write.");
}

JobFolder::~JobFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Session::Session(const std::function<void()>& lead, const Streams& streams, Seconds grace) : grace_(grace) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  leader_ = start_session(lead, streams, grace > Seconds(0) ? SIGTERM : SIGKILL);
  ++open_sessions;
}

Session::~Session() {
  if (grace_ > Seconds(0)) {
    signal_leader(SIGTERM);
    status_of_child(leader_, grace_);
  }
  // The leader's group goes first, and at once, so that it starts no more, and none of it complains of the others' end.
  // The leader is reaped last, so that its number stays this session's.
  kill(-leader_, SIGKILL);
  signal_leader(SIGKILL);
  siginfo_t ending{};
  TEMP_FAILURE_RETRY(waitid(P_PID, leader_, &ending, WEXITED | WNOWAIT));
  const std::vector<pid_t> workers = processes_in(leader_);
  for (const pid_t worker : workers) kill(worker, SIGKILL);
  for (const pid_t worker : workers) TEMP_FAILURE_RETRY(waitpid(worker, nullptr, 0));
  waitpid(leader_, nullptr, 0);
  if (--open_sessions == 0) prctl(PR_SET_CHILD_SUBREAPER, 0);
}

void Session::signal_leader(int number) const { kill(leader_, number); }

std::optional<int> status_of_child(pid_t process, Seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    siginfo_t ending{};
    waitid(process < 0 ? P_PGID : P_PID, std::abs(process), &ending, WEXITED | WNOWAIT | WNOHANG);
    if (ending.si_pid != 0) return ending.si_code == CLD_EXITED ? ending.si_status : kSignalStatus + ending.si_status;
    if (std::chrono::steady_clock::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace lockstep
