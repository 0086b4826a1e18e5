#pragma once

#include "ops/tensor.h"
#include "tasks/common/labels.h"

namespace lockstep {

/// Data for a softmax regression, a logistic regression for each label, or a ridge regression. Tensors are on the host.
struct LinearProblem {
  Labels::Kind kind = Labels::Kind::classes;
  Tensor features;          ///< [examples, width]. Rows are dealt to folds in turn, so keep each class's together.
  Tensor truth;             ///< [examples, outputs]: 0 or 1, or a standardised value
  Tensor weights;           ///< [examples]
  Tensor positive_weights;  ///< [outputs]; optional, for several labels
  Tensor given_logits;      ///< [examples, outputs], to which the model's are added
  Tensor is_free;           ///< [outputs]: 1 for an output to fit, and 0 for one whose model stays zero
};

struct LinearModel {
  Tensor weight;  ///< [outputs, width]
  Tensor bias;    ///< [outputs]
  /// For classes: the factor, 1 at the most, on the logits at which the loss of the examples that it was fitted to
  /// rises to that of the held-out ones.
  double softening = 1;
};

/// Minimises the weighted loss plus an L2 penalty, whose strength is chosen by cross-validation.
LinearModel fit_linear_model(const LinearProblem& problem);

}  // namespace lockstep
