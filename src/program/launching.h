#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/launch.h"
#include "train/options.h"

namespace lockstep {

/// The job that `options` ask for, of this executable with `arguments`. Nothing if this process can do the work
/// itself.
std::optional<Launch> launch_for(const OptionValues& options, const std::vector<std::string>& arguments);

}  // namespace lockstep
