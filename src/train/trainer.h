#pragma once

#include "base/log.h"
#include "collective/group.h"
#include "ops/compute.h"
#include "options/declarations.h"
#include "train/output/output_folder.h"
#include "train/profile.h"
#include "train/task.h"

namespace lockstep {

/// What a command runs with, on one worker.
struct Context {
  Command command;
  Settings settings;
  Group group;
  Compute compute;
  Log log;
  /// Optional. Hears of each line of `metrics.jsonl`, on the leader.
  std::function<void(const Json&)> on_metrics;
  std::shared_ptr<Profile> profile;  ///< Null without `--profile`.
};

/// The one training loop. Leaves the model, the metrics and the checkpoints in `output`, and returns `steps` and the
/// saved model's validation metrics. Throws Interrupted, after a checkpoint, if a signal stops it.
Json train(const Problem& problem, Context& context, OutputFolder& output);

}  // namespace lockstep
