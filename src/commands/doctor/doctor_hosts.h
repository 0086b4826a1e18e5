#pragma once

#include <string>
#include <utility>
#include <vector>

#include "train/context.h"

namespace lockstep {

/// Lines of `doctor`, as name and finding.
using Findings = std::vector<std::pair<std::string, std::string>>;

/// Makes the checks that a run on these workers would make, and throws as it would. On several hosts, also describes
/// each, with this one's `machine`, and measures the links. Only the leader's findings are complete.
Findings examine_cluster(const Context& context, const std::string& machine);

}  // namespace lockstep
