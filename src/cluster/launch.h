#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// Runs this executable with `arguments` (what follows the program's name) on `count` local processes, through Open
/// MPI's mpirun, and supervises them until they end. Each must make a `Job`, which gives the leader this process's
/// standard input and output, and everyone its standard error. SIGINT, SIGTERM and SIGUSR1 are passed on.
///
/// Returns the job's exit status, which the workers have already explained: 0, 1, 2, or 128 plus a signal. Throws an
/// Error if they cannot start, or if one crashes or is killed. Either way, no process is left behind.
int launch_workers(int count, const std::vector<std::string>& arguments);

}  // namespace lockstep
