#pragma once

#include <map>
#include <string>
#include <vector>

#include "launch/job.h"

namespace lockstep::test {

using Arguments = std::vector<std::string>;
/// What every worker runs, by name. It throws if something is wrong.
using Scenarios = std::map<std::string, void (*)(Job&, const Arguments&)>;

Scenarios collective_scenarios();
Scenarios life_scenarios();

}  // namespace lockstep::test
