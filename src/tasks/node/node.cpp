#include "tasks/node/node.h"

namespace lockstep {

TaskKind node_kind() { return {.architecture = "none"}; }

}  // namespace lockstep
