#pragma once

#include "tasks/tasks.h"

namespace lockstep {

/// A text from a text, by UniLM: one encoder under a prefix mask.
TaskKind seq2seq_kind();
/// Masked-language-model pretraining.
TaskKind mlm_kind();
/// Causal or prefix language-model pretraining.
TaskKind lm_kind();

}  // namespace lockstep
