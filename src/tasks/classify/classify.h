#pragma once

#include "tasks/tasks.h"

namespace lockstep {

/// Classes, several labels or a number, for a text or a pair of texts.
TaskKind classify_kind();

}  // namespace lockstep
