#pragma once

#include <span>

#include "options/values.h"

namespace lockstep {

/// A command and the options that the user gave it.
struct Request {
  Command command;
  std::vector<Given> config;  ///< From `--config`.
  std::vector<Given> flags;

  /// Takes `--name value`, `--name=value`, `--name a b` and switches, and reads any `--config` file.
  static Request parse(Command command, std::span<const std::string> arguments);

  /// The declared defaults, overridden by `defaults`, then by the config file, then by the flags. Throws an InputError
  /// if the options are wrong in themselves or together, or a required one is missing.
  Settings resolve(const std::vector<Given>& defaults) const;
};

}  // namespace lockstep
