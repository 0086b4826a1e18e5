#pragma once

#include "tasks/tasks.h"

namespace lockstep {

/// Named entities, or any other typed spans of a text.
TaskKind tag_kind();

}  // namespace lockstep
