#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "launch/launch.h"

namespace lockstep {

/// A program to start.
struct Call {
  std::vector<std::string> command;
  std::vector<std::string> environment;  ///< As NAME=value.
};

// `folder` is the job's own, and takes what Open MPI leaves on this host.

/// Each worker of a job on this host, but for the variables that give it its rank.
Call local_worker_call(const Launch& launch, const Attempt& attempt, const std::filesystem::path& folder);
/// The mpirun of a job on other hosts. It fails on one that lacks any of the `required` paths.
Call mpirun_call(const Launch& launch, const Attempt& attempt, const std::filesystem::path& folder,
                 const std::vector<std::string>& required = {});

/// Replaces this process with the program, or says why it can't and exits.
[[noreturn]] void execute(Call call);

}  // namespace lockstep
