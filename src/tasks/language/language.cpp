#include "tasks/language/language.h"

namespace lockstep {

TaskKind seq2seq_kind() { return {.architecture = "none"}; }
TaskKind mlm_kind() { return {.architecture = "none"}; }
TaskKind lm_kind() { return {.architecture = "none"}; }

}  // namespace lockstep
