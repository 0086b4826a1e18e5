#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "options/declarations.h"

namespace lockstep {

/// An option as someone wrote it.
struct Given {
  std::string name;                 ///< With dashes or underscores; a switch may start with "no-".
  std::vector<std::string> values;  ///< None for a switch that is simply on.
  std::string where;                ///< For messages, such as "run.toml:3"; empty for a flag.
};

/// The option that `name` stands for, or null. `negated` is set if it is a switch's "no-" form.
const Option* find_option(const Command& command, std::string name, bool& negated);

bool is_switch(const Option& option);
bool takes_several(const Option& option);

/// Sets each option in turn, so the later wins. Throws an InputError for one that `command` does not take, or whose
/// value is not of its type or within its limits.
void apply_options(const Command& command, const std::vector<Given>& options, Settings& settings);

/// Gives an option its default again.
void reset_option(const Option& option, Settings& settings);

/// The value as TOML; nothing if it is unset.
std::optional<std::string> show_value(const Option& option, const Settings& settings);

/// The values, by name, that a resumed run must keep.
std::map<std::string, std::string> fixed_options(const Command& command, const Settings& settings);

}  // namespace lockstep
