#pragma once

#include "train/context.h"
#include "train/output/output_folder.h"
#include "train/task.h"

namespace lockstep {

/// Makes the checks that `train` would before its first step, and prints the same. Returns the problem's summary.
Json dry_run(const Problem& problem, const Context& context);

/// The one training loop. Leaves the model, the metrics and the checkpoints in `output`, and returns `steps` and the
/// saved model's validation metrics. Throws Interrupted, after a checkpoint, if a signal stops it.
Json train(const Problem& problem, const Context& context, OutputFolder& output);

}  // namespace lockstep
