#pragma once

#include <span>

#include "options/values.h"

namespace lockstep {

/// The options that the user gave.
struct Request {
  std::vector<Given> config;  ///< From `--config`.
  std::vector<Given> flags;
  std::vector<std::string> config_files;

  /// Takes `--name value`, `--name=value`, `--name a b` and switches, and reads any `--config` file.
  static Request parse(const OptionValues& declared, std::span<const std::string> arguments);

  /// `defaults`, overridden by the config file and then by the flags. Throws an InputError if an option is unknown, is
  /// wrong in itself, or comes with its rival.
  OptionValues resolve(const OptionValues& defaults) const;
};

}  // namespace lockstep
