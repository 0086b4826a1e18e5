#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// Does all that the `lockstep` program does for `arguments`, which follow the program's name, and returns its exit
/// status: 0 when done, 2 for bad options or input, 1 for any other failure, and 128 plus a signal that stopped it.
/// Call it once, from `main`: `--workers` starts this same executable again.
int run_command_line(const std::vector<std::string>& arguments);

}  // namespace lockstep
