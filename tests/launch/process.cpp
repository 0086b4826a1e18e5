#include "process.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

namespace lockstep::test {

using namespace std::chrono_literals;

Process::Process(const std::string& command) {
  const std::string script = fmt::format(
      "worker='{}'; mpirun='{} --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm'\n"
      "cd '{}'; exec </dev/null >'{}' 2>'{}'; export TERM=xterm UCX_MEM_EVENTS=no\n"
      "export PRTE_MCA_prte_tmpdir_base=$PWD OMPI_MCA_btl_sm_backing_directory=$PWD\n{}",
      WORKER, MPIRUN, scratch_.path().string(), scratch_.write("out", "").string(), scratch_.write("err", "").string(),
      command);
  id_ = fork();
  if (id_ != 0) return;
  setsid();
  for (const int number : {SIGINT, SIGPIPE}) signal(number, SIG_DFL);
  execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
  _exit(127);
}

Process::~Process() {
  if (id_ <= 0) return;
  kill(-id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::vector<pid_t> Process::workers() const {
  EXPECT_TRUE(eventually([&] { return read_file(scratch_.path() / "out").ends_with('\n'); }));
  std::istringstream line(read_file(scratch_.path() / "out"));
  std::vector<pid_t> workers;
  for (pid_t worker = 0; line >> worker;) workers.push_back(worker);
  return workers;
}

Outcome Process::wait() {
  int status = 0;
  if (eventually([&] { return waitpid(id_, &status, WNOHANG) == id_; })) {
    id_ = 0;
  } else {
    ADD_FAILURE() << "the command did not end";
  }
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(scratch_.path() / "out"),
          read_file(scratch_.path() / "err")};
}

bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = std::chrono::steady_clock::now() + 20s; std::chrono::steady_clock::now() < deadline;) {
    if (condition()) return true;
    std::this_thread::sleep_for(5ms);
  }
  return false;
}

char state_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  return line.empty() ? '\0' : line[line.rfind(')') + 2];
}

}  // namespace lockstep::test
