// The supervisor of a job on this host, which has a channel to each worker.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "collective/exit_status.h"
#include "collective/host.h"
#include "launch/supervisor/supervisor.h"

namespace lockstep {
namespace {

/// How long mpirun is given to say what ended a worker. It needs about a quarter of a second.
constexpr std::chrono::milliseconds kInquestPatience{3000};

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
        mpirun_(mpirun_call(launch, attempt, folder()),
                {open_to_read("/dev/null").get(), output_.get(), output_.get()}) {}

 private:
  const Mpirun& mpirun() const override { return mpirun_; }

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
    const int status = mpirun_.status(kInquestPatience).value_or(0);
    worker.rank ? on_lost(*worker.rank, host_name(), status - kSignalStatus) : on_unexplained_end(status);
  }

  void on_mpirun_ended(int status) override {
    const std::optional<int> agreed = finished_status();
    agreed ? end(*agreed) : on_unexplained_end(status);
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
  std::string detail() const override { return as_detail(read_file(folder() / "output")); }

  Descriptor listener_;
  Descriptor output_;
  std::vector<Worker> workers_;
  Mpirun mpirun_;
};

}  // namespace

Ending supervise_local_job(const Launch& launch, const Attempt& attempt) {
  return LocalSupervisor(launch, attempt).run();
}

}  // namespace lockstep
