#pragma once

#include <functional>
#include <memory>

#include "tasks/language/model.h"
#include "text/corpus/corpus.h"

namespace lockstep {

/// What a model learns from a corpus. It adds sequence `index` to `batch`, at `place`. `random` is that sequence's own:
/// new in each epoch of training, and always the same in evaluation.
using Objective =
    std::function<void(const Corpus& corpus, int64_t index, const Random& random, int64_t place, LanguageBatch& batch)>;

/// Opens `--model`. Text is cut by default into shorter sequences than the model allows, since attention's cost grows
/// with them. TFRecords keep their own length.
Pretrained open_for_pretraining(const Context& context);

/// `--train`, with `--valid` or `--valid-fraction`. `card` is as for LanguageTask.
Problem pretraining_problem(Pretrained pretrained, const Objective& objective, ModelCard card, const Context& context);

/// `--data`.
Problem perplexity_problem(Pretrained pretrained, const Objective& objective, const Context& context);

}  // namespace lockstep
