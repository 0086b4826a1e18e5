#pragma once

#include <string>
#include <vector>

#include "options/values.h"

namespace lockstep {

/// The options of `command` by group, with the values that they have under `defaults`. scripts/option_reference.py
/// reads this layout.
std::string describe_options(const Command& command, const std::vector<Given>& defaults);

}  // namespace lockstep
