#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "cluster/job.h"
#include "options/request.h"
#include "tasks/tasks.h"

namespace lockstep {

/// A request, and what the program that received it adds.
struct Invocation : Request {
  Tasks tasks;                  ///< The built-in tasks, and the program's own.
  bool prints_metrics = false;  ///< Each line, on standard output: for the library that started the program.
};

/// One command of the program.
struct CommandKind {
  std::string_view name;
  std::string_view usage;
  std::string_view summary;
  /// Runs on every worker. The leader prints the results.
  std::function<void(const Invocation& request, const Job& job)> run;
};

std::span<const CommandKind> command_kinds();

/// What the options of a command are when nobody gives them, before any model is opened.
std::vector<Given> defaults_of(const Command& command, Tasks tasks = task_kinds());

}  // namespace lockstep
