#pragma once

#include "options/request.h"
#include "tasks/tasks.h"

namespace lockstep {

/// A command, what the user gave it, and what the program that received it adds.
struct Invocation {
  Command command;
  Request request;
  Tasks tasks = task_kinds();  ///< The built-in tasks, and the program's own.
  OptionGroups own_options;    ///< Those that the command declares for itself.

  /// The options that the command takes, with the task's defaults. Until it has a task, it takes those of all tasks.
  OptionValues defaults() const;
  /// Those, overridden by what a model's folder has `stored`, then by the config file, then by the flags. Throws an
  /// InputError if the options are wrong in themselves or together, or a required one is missing.
  OptionValues resolve(const std::vector<Given>& stored = {}) const;
};

}  // namespace lockstep
