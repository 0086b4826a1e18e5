#pragma once

#include <optional>

#include "launch/job.h"
#include "tasks/tasks.h"
#include "train/output/run_state.h"

namespace lockstep {

/// The context for training, with the precision and the kind of sums that all workers can use, or that the run had when
/// it was `saved`. Warns where the bytes will depend on the processors. A collective.
Context make_training_context(const OptionValues& options, const TaskKind& task, const std::optional<RunState>& saved,
                              const Job& job);

}  // namespace lockstep
