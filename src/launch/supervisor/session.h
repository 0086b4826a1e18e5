#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>

#include "collective/silence.h"
#include "launch/supervisor_channel.h"

namespace lockstep {

/// A folder that only this user can enter, in memory if possible, and removed with this object. It takes all that
/// Open MPI would leave in /tmp and /dev/shm, so jobs can't collide, and one that is killed leaves nothing.
class JobFolder {
 public:
  JobFolder();
  ~JobFolder();
  JobFolder(const JobFolder&) = delete;
  JobFolder& operator=(const JobFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// The processes of a job, in a session of their own, where the terminal's signals don't reach them. Any whose parent
/// ends becomes a child of this process.
class Session {
 public:
  /// Forks the session's leader, which runs `lead` and never returns. `grace` is the time that it gets, at the end, to
  /// end the workers itself. Only mpirun can reach those on other hosts.
  Session(const std::function<void()>& lead, const Streams& streams, Seconds grace = {});
  /// Kills every process of the session, and waits for them.
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  pid_t leader() const { return leader_; }
  void signal_leader(int number) const;

 private:
  Seconds grace_;
  pid_t leader_ = 0;
};

/// The exit status of a child, or 128 plus its signal, if it ends within `patience`. It is not reaped. As for
/// `waitpid`, a negative `process` is any in that process group.
std::optional<int> status_of_child(pid_t process, Seconds patience = {});

}  // namespace lockstep
