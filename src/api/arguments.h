#pragma once

#include <string>
#include <vector>

#include "lockstep/options.h"
#include "options/declarations.h"

namespace lockstep {

/// `options` as the flags that would give them to `command`, so that one parser checks both.
std::vector<std::string> as_flags(const Command& command, const Options& options);

}  // namespace lockstep
