#pragma once

#include "report/review.h"
#include "tasks/tag/tagger.h"

namespace lockstep {

/// Compares the entities `found`, which follow from the head's `choice` on `outputs`, with the batch's own. A wrong
/// sentence's gravity is the probability that the head gives its whole answer.
Review review_taggings(const TagHead& head, const Tensor& outputs, const TagChoice& choice,
                       std::span<const Tagging> found, const TagBatch& batch);

}  // namespace lockstep
