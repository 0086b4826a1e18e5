#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "launch/supervisor/mpirun_call.h"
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

/// A running mpirun, in a session of its own, where the terminal's signals don't reach it or its workers.
class Mpirun {
 public:
  /// `grace` is the time that it gets, at the end, to end its workers itself. Only it can reach those on other hosts.
  Mpirun(MpirunCall call, const Streams& streams, Seconds grace = {});
  /// Kills every process of the session, and waits for them.
  ~Mpirun();
  Mpirun(const Mpirun&) = delete;
  Mpirun& operator=(const Mpirun&) = delete;

  /// Its exit status, if it ends within `patience`: that of the first worker to fail, or 128 plus that one's signal.
  std::optional<int> status(Seconds patience = {}) const;
  void signal(int number) const;

 private:
  Seconds grace_;
  pid_t process_ = 0;
};

}  // namespace lockstep
