#pragma once

#include <optional>

#include "commands/answer_output.h"
#include "tasks/predictor.h"
#include "train/context.h"

namespace lockstep {

/// Answers all of an answerer's input, a round at a time, so memory does not grow with it. The answers go in input
/// order to `output`, which the leader alone has, and that is then finished.
void stream_answers(Answerer& answerer, const Context& context, std::optional<AnswerOutput>& output);

}  // namespace lockstep
