#pragma once

#include "tasks/classify/examples.h"
#include "tasks/classify/model.h"

namespace lockstep {

/// Fits the classifier's `unfitted` outputs on the frozen encoder's features of a sample of `examples`. Every worker
/// calls it, and all end with the same weights, however many they are.
/// Returns the LinearModel's `softening`.
float fit_linear_start(ClassifyModel& model, const LabelledTexts& examples, const Random& random, const Group& group,
                       const Log& log);

}  // namespace lockstep
