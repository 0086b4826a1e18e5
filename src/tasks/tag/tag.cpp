#include "tasks/tag/tag.h"

namespace lockstep {

TaskKind tag_kind() { return {.architecture = "none"}; }

}  // namespace lockstep
