#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/files.h"

// The channel between the supervisor and each worker, which carries no data of the run.
//
// In a local job it is a socket in the job's private folder. It hands over the user's own streams, so that a pipe or a
// terminal behaves as it does for a lone worker, and its closing tells each end that the other has gone. In a job on
// other hosts, mpirun relays the streams, and notices and events (base/events.h) are marked lines on standard error.

namespace lockstep {

/// The environment variable that gives the workers of a local job its private folder.
constexpr const char* kJobFolderVariable = "LOCKSTEP_JOB_FOLDER";
/// The one that is set in a job on other hosts.
constexpr const char* kRelayVariable = "LOCKSTEP_RELAYED";

/// The descriptors for standard input, output and error.
using Streams = std::array<int, 3>;

/// What a worker tells the supervisor.
struct Notice {
  enum Kind { joined, alive, finished, aborted };
  Kind kind;
  int value = 0;  ///< The rank on joining, and the exit status at the end.

  std::string line() const;
  /// Nothing for any other line.
  static std::optional<Notice> parse(std::string_view line);
};

/// The worker's end.
class SupervisorChannel {
 public:
  /// Whether a supervisor started this process.
  static bool expected();
  /// From now on, the process ends if the supervisor does.
  static std::unique_ptr<SupervisorChannel> open();

  virtual ~SupervisorChannel() = default;

  /// From now on, standard error reaches the user, events reach the library, and on rank 0 standard input and
  /// output reach the user too.
  virtual void join(int rank) = 0;
  virtual void tell(Notice notice) const = 0;
  /// Has the supervisor end the job. The process should exit next.
  virtual void abort(int status) const { tell({Notice::aborted, status}); }
};

/// The supervisor's end of one worker's channel.
class WorkerChannel {
 public:
  /// The socket that workers call.
  static Descriptor listen(const std::filesystem::path& folder);

  /// Answers the call that is waiting at `listener`.
  explicit WorkerChannel(const Descriptor& listener);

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
