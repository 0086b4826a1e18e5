#pragma once

#include <limits>
#include <span>
#include <string_view>
#include <variant>

#include "options/settings.h"

namespace lockstep {

/// What the user asked to run.
struct Command {
  std::string name;  ///< train, evaluate and so on.
  std::string task;  ///< Empty where there is none, or the model's folder has yet to tell.

  /// "lockstep train classify".
  std::string spelled() const;
};

template <typename... T>
using FieldOf = std::variant<T Settings::*..., std::optional<T> Settings::*..., std::vector<std::string> Settings::*>;
using Field = FieldOf<bool, int64_t, double, std::string>;

/// The numbers that an option takes.
struct Limits {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  bool excludes_least = false;
  bool excludes_most = false;
};

/// Whether a resumed run must give an option the value that it had.
enum class OnResume { may_change, must_match };

/// One option, for the flags, the config file, the help and `run.toml` alike.
struct Option {
  std::string_view name;
  Field field;
  std::string_view placeholder;  ///< Such as "N"; or the choices, "a|b". Empty for a switch.
  std::string_view help;
  Limits limits = {};
  OnResume on_resume = OnResume::may_change;
};

/// Options that the help shows together, and that the same commands take.
struct OptionGroup {
  std::string_view title;
  std::vector<std::string_view> commands;
  std::vector<std::string_view> tasks;  ///< Empty: all.
  std::vector<Option> options;

  bool serves(const Command& command) const;
};

const std::vector<OptionGroup>& option_groups();

/// The options that `command` takes.
std::vector<const Option*> options_of(const Command& command);

/// Pairs that exclude each other. A flag for one overrides a config file's value for the other.
std::span<const std::pair<std::string_view, std::string_view>> rival_options();

}  // namespace lockstep
