#pragma once

#include <memory>

#include "models/loading/sentence_recipe.h"
#include "tasks/predictor.h"
#include "train/context.h"

namespace lockstep {

/// Answers a text with its vector, or with a vector for each token.
std::unique_ptr<Predictor> make_embedder(const Context& context);

/// The same, but it leaves normalising to the caller, and uses the weights of `loaded` where that is not null and has
/// all that is needed. Also returns the recipe, with its length settled.
std::pair<std::unique_ptr<Predictor>, SentenceRecipe> make_unscaled_embedder(const Context& context,
                                                                             const TextModel* loaded);

/// Answers a text with its tokens, ids, segments and offsets. It reads no weights.
std::unique_ptr<Answerer> make_token_lister(const Context& context);

}  // namespace lockstep
