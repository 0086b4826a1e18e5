#pragma once

#include "lockstep/task.h"
#include "tasks/tasks.h"

namespace lockstep {

/// A user's task, as one more row of the table of tasks. `definition` must outlive the result.
TaskKind custom_kind(const custom::Definition& definition);

}  // namespace lockstep
