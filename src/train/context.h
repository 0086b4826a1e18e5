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

/// What a command runs with, on one worker.
struct Context {
  OptionValues options;
  Group group;
  Compute compute;
  Log log;
  /// Optional. Hears of each line of `metrics.jsonl`, on the leader.
  std::function<void(const Json&)> on_metrics;
  std::shared_ptr<Profile> profile;  ///< Null without `--profile`.

  int64_t seed() const { return options.get<RunOptions>().seed; }
};

}  // namespace lockstep
