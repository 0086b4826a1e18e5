#include "cluster/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/error.h"
#include "cluster/exit_status.h"
#include "cluster/host.h"
#include "cluster/line.h"
#include "cluster/mpirun.h"
#include "cluster/signals.h"

namespace lockstep {
namespace {

/// How long mpirun is given to say what ended a worker. It needs about a quarter of a second.
constexpr std::chrono::milliseconds kInquestPatience{3000};

/// A closed standard stream would lend its number to the next file opened, which the leader would then be handed.
void fill_closed_streams() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

/// `output` as further lines of a message, without Open MPI's rules and empty lines.
std::string as_detail(std::string_view output) {
  std::string detail;
  for (const auto part : std::views::split(output, '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (line.find_first_not_of("- ") != std::string_view::npos) detail += '\n' + std::string(line);
  }
  return detail;
}

struct Worker {
  WorkerLine line;
  std::optional<int> rank;  ///< Known once it has joined.
  bool gone = false;
};

/// Waits on the workers' lines, on mpirun and on the user's signals, until one of them decides the exit status.
/// Whatever is still running then is killed with this object.
class Supervisor {
 public:
  Supervisor(int count, const std::vector<std::string>& arguments)
      : count_(count), listener_(WorkerLine::listen(folder_.path())), mpirun_(folder_, count, arguments) {}

  int run() {
    while (!status_) attend_to_next_event();
    return *status_;
  }

 private:
  void attend_to_next_event() {
    // Lines come before mpirun's end, since they say more.
    std::vector<pollfd> sources{{signals_.descriptor(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
    for (const Worker& worker : workers_) sources.push_back({worker.gone ? -1 : worker.line.descriptor(), POLLIN, 0});
    const std::optional<int> mpirun_status = mpirun_.status();
    const int ready = poll(sources.data(), sources.size(), mpirun_status ? 0 : -1);
    if (ready == 0) return on_mpirun_ended(*mpirun_status);
    if (sources[0].revents != 0) return on_signal(signals_.take());
    if (sources[1].revents != 0) return workers_.push_back({WorkerLine(listener_)});
    for (size_t i = 0; i < workers_.size() && !status_; ++i) {
      if (sources[i + 2].revents != 0) on_line(workers_[i]);
    }
  }

  void on_signal(int signal) {
    if (signal == SIGCHLD) return;
    if (signal == SIGTSTP) return suspend();
    const bool insists = signal == SIGINT && interrupts_.is_second();
    const bool starting = std::ranges::count_if(workers_, [](const Worker& w) { return w.rank.has_value(); }) < count_;
    if (insists || starting) {
      status_ = kSignalStatus + signal;
    } else if (user_signal_ == 0 && !finished_status_) {
      // A worker that holds no StopSignals dies of this, and that ends the job.
      user_signal_ = signal;
      for (const pid_t process : living_workers()) ask_to_stop(process, signal);
    }
  }

  /// Ctrl-Z reaches only this process.
  void suspend() const {
    for (const pid_t process : living_workers()) kill(process, SIGSTOP);
    raise(SIGSTOP);
    for (const pid_t process : living_workers()) kill(process, SIGCONT);
  }

  void on_line(Worker& worker) {
    const std::optional<Notice> notice = worker.line.hear();
    if (!notice) return on_gone(worker);
    switch (notice->kind) {
      case Notice::joined:
        worker.rank = notice->value;
        worker.line.give_streams();
        break;
      case Notice::finished:
        finished_status_ = notice->value;
        break;
      case Notice::aborted:
        status_ = notice->value;
        break;
    }
  }

  void on_gone(Worker& worker) {
    worker.gone = true;
    if (finished_status_) {
      if (living_workers().empty()) status_ = finished_status_;
    } else if (user_signal_ != 0) {
      status_ = kSignalStatus + user_signal_;
    } else {
      on_lost(worker, mpirun_.status(kInquestPatience));
    }
  }

  void on_lost(const Worker& worker, std::optional<int> status) {
    if (!worker.rank) fail("the workers could not start{}", as_detail(mpirun_.output()));
    const int signal = status.value_or(0) - kSignalStatus;
    if (signal == SIGPIPE) {  // Whoever read the output has had enough, as `head` does.
      status_ = status;
      return;
    }
    const std::string who = fmt::format("worker {} of {}, on {},", *worker.rank, count_, host_name());
    if (signal <= 0) fail("{} ended before the job was done", who);
    fail("{} was ended by signal {} ({}){}", who, signal, strsignal(signal),
         signal == SIGKILL ? "\nIf the system ran out of memory, try fewer --workers or a smaller batch." : "");
  }

  void on_mpirun_ended(int status) {
    status_ = finished_status_;
    if (status_) return;
    fail("mpirun ended with status {} before the job was done{}", status, as_detail(mpirun_.output()));
  }

  std::vector<pid_t> living_workers() const {
    std::vector<pid_t> processes;
    for (const Worker& worker : workers_) {
      if (!worker.gone) processes.push_back(worker.line.process());
    }
    return processes;
  }

  // Members end from the last up: the processes, then their folder, and only then the handling of signals.
  int count_;
  SignalQueue signals_{SIGINT, SIGTERM, SIGUSR1, SIGTSTP, SIGCHLD};
  JobFolder folder_;
  Descriptor listener_;
  std::vector<Worker> workers_;
  Mpirun mpirun_;
  Interrupts interrupts_;
  int user_signal_ = 0;
  std::optional<int> finished_status_;  ///< What the workers agreed on in `Job::finish`.
  std::optional<int> status_;
};

}  // namespace

int launch_workers(int count, const std::vector<std::string>& arguments) {
  if (count < 1) reject("--workers: found {}, expected 1 or more", count);
  fill_closed_streams();
  return Supervisor(count, arguments).run();
}

}  // namespace lockstep
