#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "train/output/run_state.h"
#include "train/plan.h"

namespace lockstep {

/// What decides a run's result, by the name that a message gives it.
using Facts = std::map<std::string, std::string>;

Facts facts_of(const Problem& problem, const OptionValues& options);

/// Throws an InputError on every worker unless all have the same facts, starting weights, length and intervals.
void confirm_workers_agree(Facts facts, const Problem& problem, const Plan& plan, const Group& group);

/// Throws an InputError that names the difference, unless a run of `steps` with `facts` can go on from `saved`.
void check_resumable(const RunState& saved, const Facts& facts, int64_t steps, const std::filesystem::path& checkpoint);

}  // namespace lockstep
