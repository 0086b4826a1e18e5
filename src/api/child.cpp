#include "api/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/error.h"
#include "collective/exit_status.h"
#include "collective/installation.h"
#include "launch/supervisor_channel.h"

namespace lockstep {
namespace {

/// Returns the end to write to.
Descriptor open_pipe(Descriptor& reading) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("can't make a pipe: {}", std::strerror(errno));
  reading = Descriptor(ends[0]);
  return Descriptor(ends[1]);
}

pid_t spawn(std::vector<std::string> command, const Descriptor& results, const Descriptor& notes) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, results.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, notes.get(), STDERR_FILENO);
  // Whatever signals the caller blocks or ignores, the child must get them.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGTERM);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t process = 0;
  const int problem = posix_spawn(&process, words[0], &streams, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  if (problem != 0) fail("can't start {}: {}\nInstall Lockstep again.", command[0], std::strerror(problem));
  return process;
}

}  // namespace

void act_as_child() {
  std::signal(SIGPIPE, SIG_IGN);
  if (!SupervisorChannel::expected()) prctl(PR_SET_PDEATHSIG, SIGTERM);
}

Child::Child(const std::vector<std::string>& arguments) {
  // The build folder and every package have lib/ and bin/ side by side.
  std::vector<std::string> command = {installed("../bin/lockstep"), std::string(kChildArgument)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  process_ = spawn(std::move(command), open_pipe(results_.pipe), open_pipe(notes_.pipe));
}

Child::~Child() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);  // Workers end with their supervisor.
  TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
}

bool Child::is_talking() const { return !lines_.empty() || results_.pipe.get() >= 0 || notes_.pipe.get() >= 0; }

std::optional<Child::Line> Child::next(std::chrono::milliseconds patience) {
  std::array<pollfd, 2> pipes = {{{notes_.pipe.get(), POLLIN, 0}, {results_.pipe.get(), POLLIN, 0}}};
  if (lines_.empty() && poll(pipes.data(), pipes.size(), static_cast<int>(patience.count())) > 0) {
    if (pipes[0].revents != 0) read_from(notes_);
    if (pipes[1].revents != 0) read_from(results_);
  }
  if (lines_.empty()) return std::nullopt;
  Line line = std::move(lines_.front());
  lines_.pop_front();
  return line;
}

void Child::read_from(Stream& stream) {
  std::array<char, 4096> block{};
  const ssize_t count = TEMP_FAILURE_RETRY(read(stream.pipe.get(), block.data(), block.size()));
  if (count > 0) {
    stream.rest.append(block.data(), count);
  } else {
    stream.pipe = Descriptor();
  }
  for (size_t end = 0; (end = stream.rest.find('\n')) != std::string::npos; stream.rest.erase(0, end + 1)) {
    lines_.push_back({&stream == &results_, stream.rest.substr(0, end)});
  }
}

void Child::ask_to_stop() const { kill(process_, SIGTERM); }

int Child::wait() {
  const pid_t process = std::exchange(process_, 0);
  int status = 0;
  // Where the caller ignores SIGCHLD there is no status to be had, and only the output tells how the run went.
  TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
  return WIFSIGNALED(status) ? kSignalStatus + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace lockstep
