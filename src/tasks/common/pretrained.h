#pragma once

#include "models/text_model.h"
#include "options/values.h"

namespace lockstep {

/// Opens `--model`, reading any Keras head as the options of its labels say.
Pretrained open_pretrained(const OptionValues& options, const Log& log);

/// The card that `open_pretrained` would find in `source`, or one for a checkpoint's own head.
std::optional<ModelCard> stored_card(ModelSource& source, const OptionValues& options);

/// Warns, naming a model that would fit, if over a tenth of some `tokens` were `unknown` to the vocabulary of `model`.
void warn_of_unknown_tokens(int64_t unknown, int64_t tokens, std::string_view model, const Log& log);

/// `options`, with those that follow from the model: its commit, family, case, length and learning rate.
OptionValues settled_by(const TextModel& model, const OptionValues& options);

}  // namespace lockstep
