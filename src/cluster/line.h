#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "base/files.h"

// The line between the supervisor and each worker: a local socket in the job's private folder. It carries no data of
// the run. It hands over the user's own streams, so that a pipe or a terminal behaves as it does for a lone worker,
// and its closing tells each end that the other has gone.

namespace lockstep {

/// The environment variable that gives workers the job's private folder.
constexpr const char* kJobFolderVariable = "LOCKSTEP_JOB_FOLDER";

/// What a worker tells the supervisor.
struct Notice {
  enum Kind { joined, finished, aborted };
  Kind kind;
  int value;  ///< The rank on joining, and else the exit status.
};

/// The worker's end. From its making, the process ends if the supervisor does.
class SupervisorLine {
 public:
  /// Whether a supervisor started this process.
  static bool expected();

  SupervisorLine();

  /// Makes the supervisor's standard error this process's own, and on rank 0 its input and output too.
  void take_streams(int rank);
  void tell(Notice notice) const;

 private:
  std::filesystem::path folder_;
  Descriptor socket_;
};

/// The supervisor's end of one worker's line.
class WorkerLine {
 public:
  /// The socket that workers call.
  static Descriptor listen(const std::filesystem::path& folder);

  /// Answers the call that is waiting at `listener`.
  explicit WorkerLine(const Descriptor& listener);

  int descriptor() const { return socket_.get(); }
  pid_t process() const { return process_; }
  /// Waits for the next notice; nothing once the worker has gone.
  std::optional<Notice> hear() const;
  void give_streams() const;

 private:
  Descriptor socket_;
  pid_t process_ = 0;
};

}  // namespace lockstep
