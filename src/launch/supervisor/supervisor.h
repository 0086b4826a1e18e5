#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launch/launch.h"
#include "launch/signals.h"
#include "launch/supervisor/session.h"
#include "launch/supervisor_channel.h"

namespace lockstep {

/// How one start of a job ended.
struct Ending {
  int status = 0;
  bool lost_worker = false;  ///< To a fault of its own, which another start may not meet.
  std::string message;       ///< The error, unless a worker has printed it.
  bool regroups = false;     ///< It was stopped in order to take a host back.
};

Ending supervise_local_job(const Launch& launch, const Attempt& attempt);
/// If one of the `absent` hosts answers, the job saves a checkpoint and ends.
Ending supervise_job_on_hosts(const Launch& launch, const Attempt& attempt, std::span<const HostShare> absent);

/// Waits on the workers, on what launched them and on the user's signals, until one of them decides how the job ends. A
/// derived class owns the Session and knows how to reach the workers. Whatever is still running at the end is killed.
class Supervisor {
 public:
  explicit Supervisor(const Launch& launch) : launch_(launch) {}
  virtual ~Supervisor() = default;
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  Ending run();

 protected:
  /// The exit status of a process that the job can't go on without, once that has ended.
  virtual std::optional<int> exited() const = 0;
  /// What to wait on, and what to do when some of it is ready.
  virtual std::vector<pollfd> sources() const = 0;
  virtual void on_ready(std::span<const pollfd> sources) = 0;
  /// Whether the job is waiting for the reader of its output, and so is neither frozen nor over.
  virtual bool held_up() const { return false; }
  virtual void on_exited(int status) = 0;
  /// Asked several times a second, once the workers have joined. It must not wait.
  virtual bool has_found_more_hosts() { return false; }
  /// Passes on the user's SIGINT, SIGTERM or SIGUSR1, or sends kRegroupSignal.
  virtual void ask_workers_to_stop(int signal) const = 0;
  virtual void set_suspended(bool suspended) const = 0;
  /// What Open MPI has printed, as further lines of a message.
  virtual std::string detail() const = 0;

  void on_notice(Notice notice);
  /// Something shows that the job is alive.
  void on_life() { silence_ = {}; }
  /// A worker has gone before the end, by `signal` if that is above 0.
  void on_lost(int rank, const std::string& host, int signal);
  void on_unexplained_end(std::string_view who, int status);

  void end(int status) { ending_ = {.status = status}; }
  bool ended() const { return ending_.has_value(); }
  const Launch& launch() const { return launch_; }
  const std::filesystem::path& folder() const { return folder_.path(); }
  /// What the workers agreed on in `Job::finish`.
  std::optional<int> finished_status() const { return finished_status_; }
  /// The status of a job that a signal of the user's has ended.
  std::optional<int> signalled_status() const;

 private:
  void attend_to_next_event();
  void on_signal(int signal);
  void check_silence();
  void end_with_loss(std::string message);
  bool starting() const { return joined_ < launch_.processes; }

  // The handling of signals outlasts the folder, which outlasts the derived class's processes.
  const Launch& launch_;
  SignalQueue signals_{SIGINT, SIGTERM, SIGUSR1, SIGTSTP, SIGCHLD, SIGPIPE};
  JobFolder folder_;
  Interrupts interrupts_;
  ListeningClock clock_;
  Seconds silence_{};
  int joined_ = 0;
  int user_signal_ = 0;
  bool regrouping_ = false;
  std::optional<int> finished_status_;
  std::optional<Ending> ending_;
};

/// `output` as further lines of a message, without Open MPI's rules and empty lines.
std::string as_detail(std::string_view output);

}  // namespace lockstep
