#pragma once

#include "tasks/tasks.h"

namespace lockstep {

TaskKind seq2seq_kind();
TaskKind mlm_kind();
TaskKind lm_kind();

}  // namespace lockstep
