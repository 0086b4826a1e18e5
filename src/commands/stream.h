#pragma once

#include <functional>
#include <string_view>

#include "tasks/predictor.h"
#include "train/context.h"

namespace lockstep {

/// Answers all of an answerer's input, a round at a time, so memory does not grow with it. The leader's `write` gets
/// one JSON line for each input, in input order.
void stream_answers(Answerer& answerer, const Context& context, const std::function<void(std::string_view)>& write);

}  // namespace lockstep
