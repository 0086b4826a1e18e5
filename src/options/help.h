#pragma once

#include <string>
#include <vector>

#include "options/values.h"

namespace lockstep {

/// The options by title, with their values as the defaults. scripts/option_reference.py reads this layout.
std::string describe_options(const OptionValues& defaults);

}  // namespace lockstep
