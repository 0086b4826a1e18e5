#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collective/silence.h"

namespace lockstep {

/// A host as ssh knows it, and the processes to start there.
struct HostShare {
  std::string name;
  int processes = 1;
};

/// Reads `--hosts a:2,b:2`. Throws an InputError.
std::vector<HostShare> parse_hosts(std::string_view text);

/// A job to start.
struct Launch {
  std::filesystem::path program;       ///< Empty: this executable. Every host must have it at this path.
  std::vector<std::string> arguments;  ///< What follows the program's name.
  int processes = 1;                   ///< In all.
  std::vector<HostShare> hosts;        ///< In rank order. Empty: this host alone, with no ssh and no network.
  bool reads_input = false;            ///< With `hosts`, standard input is forwarded only if this is set.
  Seconds timeout = kDefaultTimeout;   ///< The workers must give `Job::watch` the same.
  int max_restarts = 0;
  /// If set, a restart leaves out the hosts that do not answer, as long as the others have this many processes. The
  /// program must then answer `--version`.
  std::optional<int> least_processes;
  std::vector<std::string> inputs;  ///< A host that lacks one of these files does not count as answering.
};

/// Runs the processes, through Open MPI's mpirun if there are `hosts`, and supervises them until they end. Each must
/// make a `Job`, which gives the leader this process's standard input and output, and everyone its standard error.
/// SIGINT, SIGTERM and SIGUSR1 are passed on. A job that loses a worker is started again, up to `max_restarts` times.
///
/// Returns the job's exit status, which the workers have already explained: 0, 1, 2, or 128 plus a signal. Throws an
/// Error if they cannot start, or if one crashes or is killed. Either way, no process is left behind.
int launch_workers(const Launch& launch);

/// Which start of a job this is. The arguments are the same each time, so this is how a worker knows to resume.
struct Attempt {
  static constexpr const char* kVariable = "LOCKSTEP_ATTEMPT";

  std::string launch;  ///< The same in every start of one job, and in no other job.
  int restarts = 0;    ///< With those that took a host back.

  /// That of this worker; nothing unless its job may be restarted.
  static std::optional<Attempt> current();
  /// The value of `kVariable`.
  std::string spelled() const;
};

}  // namespace lockstep
