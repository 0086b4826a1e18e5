#pragma once

#include "report/review.h"
#include "tasks/tag/tagger.h"

namespace lockstep {

/// Compares the entities `found`, which follow from the head's `outputs`, with the batch's own. A wrong sentence's
/// gravity is the probability that the head gives its whole answer. A text too long to show gives the passages around
/// its wrong entities instead, each with the head's confidence in the worst of them.
Review review_taggings(const TagHead& head, const Tensor& outputs, std::span<const Tagging> found,
                       const TagBatch& batch);

}  // namespace lockstep
