#pragma once

#include <functional>

#include "ops/compute.h"
#include "tasks/common/labels.h"
#include "train/context.h"
#include "train/task.h"

namespace lockstep {

/// The summed loss of fp32 `logits`, [examples, outputs], with what `label_metrics` needs. An example's loss is its
/// cross-entropy, its mean binary cross-entropy over several labels, or its squared error.
Outcome score_labels(const Labels& labels, const Tensor& logits, std::span<const Target> targets, bool training,
                     const Compute& compute);

/// What those logits got right and wrong. `excerpt` shows the example of a row.
Review review_labels(const Labels& labels, const Tensor& logits, std::span<const Target> targets,
                     const std::function<Excerpt(size_t row)>& excerpt);

/// Accuracy, precision, recall and F1, and for two classes AUC and average precision; or, in regression, the errors and
/// the correlations. One that the data leaves undefined is null. In training, only the accuracy, with precision and
/// recall if `detailed`.
Json label_metrics(const Labels& labels, const Tally& tally, bool detailed);

std::vector<Criterion> label_criteria(const Labels& labels, Recipe recipe);

/// A line of `predict` for each row of `logits`.
std::vector<Json> label_predictions(const Labels& labels, const Tensor& logits);

}  // namespace lockstep
