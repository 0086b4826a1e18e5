#pragma once

#include <span>
#include <string_view>

#include "cluster/job.h"
#include "options/request.h"

namespace lockstep {

/// One command of the program.
struct CommandKind {
  std::string_view name;
  std::string_view usage;
  std::string_view summary;
  /// Runs on every worker. The leader prints the results.
  void (*run)(const Request& request, const Job& job);
};

std::span<const CommandKind> command_kinds();

/// What the options of a command are when nobody gives them, before any model is opened.
std::vector<Given> defaults_of(const Command& command);

}  // namespace lockstep
