#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "launch/launch.h"

namespace lockstep {

/// How to call mpirun.
struct MpirunCall {
  std::vector<std::string> command;
  std::vector<std::string> environment;  ///< As NAME=value.
};

/// `folder` is the job's own, and takes what Open MPI leaves on this host.
MpirunCall mpirun_call(const Launch& launch, const Attempt& attempt, const std::filesystem::path& folder);

}  // namespace lockstep
