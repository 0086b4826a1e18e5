#pragma once

#include <memory>

#include "tasks/predictor.h"
#include "train/trainer.h"

namespace lockstep {

/// Answers a text with its vector, or with a vector for each token.
std::unique_ptr<Predictor> make_embedder(Context& context);

/// Answers a text with its tokens, ids, segments and offsets. It reads no weights.
std::unique_ptr<Predictor> make_token_lister(Context& context);

}  // namespace lockstep
