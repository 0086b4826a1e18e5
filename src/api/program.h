#pragma once

#include <string>
#include <vector>

#include "tasks/tasks.h"

namespace lockstep {

/// `run_command_line`, for a program that offers `tasks`.
int run_program(const std::vector<std::string>& arguments, Tasks tasks);

}  // namespace lockstep
