// The supervisor of a job on this host, which has a channel to each worker.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "collective/exit_status.h"
#include "collective/host.h"
#include "launch/supervisor/calls.h"
#include "launch/supervisor/pmix_server.h"
#include "launch/supervisor/supervisor.h"

namespace lockstep {
namespace {

/// How long a worker may take to end, once its channel has closed.
constexpr std::chrono::milliseconds kInquestPatience{3000};
/// How long the PMIx server is given to print what a worker sent it before ending.
constexpr std::chrono::milliseconds kLastRemarksPatience{500};

/// Runs `work` in a process of its own, which then exits.
pid_t fork_to(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child < 0) fail("can't start a process: {}", std::strerror(errno));
  if (child > 0) return child;
  work();
  std::_Exit(0);
}

/// What the leader of the job's session does: it starts the workers, and serves them PMIx until it is killed.
[[noreturn]] void lead_local_job(const Call& call, int processes, const std::string& name,
                                 const std::filesystem::path& folder) {
  prctl(PR_SET_NAME, "lockstep-pmix");
  // PMIx takes its settings from the environment, where those of an outer job would mislead it.
  clearenv();
  for (const std::string& variable : call.environment) putenv(strdup(variable.c_str()));
  const std::vector<std::vector<std::string>> ranks = start_pmix_server(name, processes, folder);

  // Their parent ends at once, which makes them children of the supervisor, so that it learns how each one ends.
  const pid_t parent = fork_to([&] {
    for (int rank = 0; rank < processes; ++rank) {
      Call own = call;
      own.environment.insert(own.environment.end(), ranks[rank].begin(), ranks[rank].end());
      for (const char* scope : {"", "LOCAL_"}) {  // As under mpirun, for a program of the user's own.
        own.environment.push_back(fmt::format("OMPI_COMM_WORLD_{}RANK={}", scope, rank));
        own.environment.push_back(fmt::format("OMPI_COMM_WORLD_{}SIZE={}", scope, processes));
      }
      fork_to([&] { execute(own); });
    }
  });
  // The handlers here are still the supervisor's, and a worker that is saving needs this process to the end.
  for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGTSTP, SIGPIPE}) std::signal(signal, SIG_IGN);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(parent, &status, 0));
  if (status != 0) std::_Exit(kFailureStatus);
  while (true) pause();
}

struct Worker {
  WorkerChannel line;
  std::optional<int> rank;  ///< Known once it has joined.
  bool gone = false;
};

class LocalSupervisor : public Supervisor {
 public:
  LocalSupervisor(const Launch& launch, const Attempt& attempt)
      : Supervisor(launch),
        listener_(WorkerChannel::listen(folder())),
        output_(open((folder() / "output").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)),
        session_(
            [&] {
              lead_local_job(local_worker_call(launch, attempt, folder()), launch.processes, attempt.launch, folder());
            },
            {open_to_read("/dev/null").get(), output_.get(), output_.get()}) {}

 private:
  /// Once they have finished, the workers may end in any order.
  std::optional<int> exited() const override {
    return finished_status() ? std::nullopt : status_of_child(-session_.leader());
  }

  std::vector<pollfd> sources() const override {
    std::vector<pollfd> sources{{listener_.get(), POLLIN, 0}};
    for (const Worker& worker : workers_) sources.push_back({worker.gone ? -1 : worker.line.descriptor(), POLLIN, 0});
    return sources;
  }

  void on_ready(std::span<const pollfd> sources) override {
    if (sources[0].revents != 0) return workers_.push_back({WorkerChannel(listener_)});
    for (size_t i = 0; i < workers_.size() && !ended(); ++i) {
      if (sources[i + 1].revents != 0) on_line(workers_[i]);
    }
  }

  void on_line(Worker& worker) {
    const std::optional<Notice> notice = worker.line.hear();
    if (!notice) return on_gone(worker);
    on_notice(*notice);
    if (notice->kind != Notice::joined) return;
    worker.rank = notice->value;
    worker.line.give_streams();
  }

  void on_gone(Worker& worker) {
    worker.gone = true;
    if (const std::optional<int> status = finished_status()) {
      if (std::ranges::all_of(workers_, &Worker::gone)) end(*status);
      return;
    }
    if (const std::optional<int> status = signalled_status()) return end(*status);
    const int status = status_of_child(worker.line.process(), kInquestPatience).value_or(0);
    worker.rank ? on_lost(*worker.rank, host_name(), status - kSignalStatus) : on_unexplained_end("a worker", status);
  }

  void on_exited(int status) override {
    on_unexplained_end(status_of_child(session_.leader()) ? "the PMIx server" : "a worker", status);
  }

  void ask_workers_to_stop(int signal) const override {
    for (const Worker& worker : workers_) {
      if (!worker.gone) ask_to_stop(worker.line.process(), signal);
    }
  }

  void set_suspended(bool suspended) const override {
    for (const Worker& worker : workers_) {
      if (!worker.gone) kill(worker.line.process(), suspended ? SIGSTOP : SIGCONT);
    }
  }

  /// The workers write here too, until they take over the user's streams.
  std::string detail() const override {
    std::this_thread::sleep_for(kLastRemarksPatience);
    return as_detail(read_file(folder() / "output"));
  }

  Descriptor listener_;
  Descriptor output_;
  std::vector<Worker> workers_;
  Session session_;
};

}  // namespace

Ending supervise_local_job(const Launch& launch, const Attempt& attempt) {
  return LocalSupervisor(launch, attempt).run();
}

}  // namespace lockstep
