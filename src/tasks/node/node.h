#pragma once

#include "tasks/tasks.h"

namespace lockstep {

TaskKind node_kind();

}  // namespace lockstep
