#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/launch.h"
#include "options/settings.h"

namespace lockstep {

/// The job that `settings` ask for, of this executable with `arguments`. Nothing if this process can do the work
/// itself.
std::optional<Launch> launch_for(const Settings& settings, const std::vector<std::string>& arguments);

}  // namespace lockstep
