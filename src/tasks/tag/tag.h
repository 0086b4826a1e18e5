#pragma once

#include "tasks/tasks.h"

namespace lockstep {

TaskKind tag_kind();

}  // namespace lockstep
