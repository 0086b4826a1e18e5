#pragma once

#include <functional>
#include <memory>

#include "base/log.h"
#include "collective/group.h"
#include "io/json.h"
#include "ops/compute.h"
#include "train/options.h"
#include "train/profile/profile.h"

namespace lockstep {

/// The defaults that a run follows where no option records them, such as how `--valid-fraction` splits. A resumed run
/// keeps those that it started with.
enum class Recipe {
  plain = 1,   ///< Random heads, unscaled numbers, and a split that ignores the labels.
  fitted = 2,  ///< Heads, scales and splits that are fitted to the data.
};

/// What a command runs with, on one worker.
struct Context {
  OptionValues options;
  Group group;
  Compute compute;
  Log log;
  /// Optional. Hears of each line of `metrics.jsonl`, on the leader.
  std::function<void(const Json&)> on_metrics;
  std::shared_ptr<Profile> profile;  ///< Null without `--profile`.
  Recipe recipe = Recipe::fitted;
  /// In training under `--exact`: what of the workers' processors the bytes depend on.
  std::string instructions;

  int64_t seed() const { return options.get<RunOptions>().seed; }
};

}  // namespace lockstep
