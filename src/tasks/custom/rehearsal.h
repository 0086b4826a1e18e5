#pragma once

#include "tasks/custom/examples.h"

namespace lockstep {

/// Tries a user's task on the first few examples, together and one by one. Throws an Error for each way in which its
/// result would depend on the workers: a loss that is no sum, random numbers, or a parameter of its own making.
/// Call it before the trainer takes the parameters.
void rehearse(const CustomModel& model, const CustomExamples& examples);

/// The task's metrics. Throws an Error unless they are an object that has each criterion, and none of our own names.
Json checked_metrics(const CustomModel& model, const std::vector<double>& counts);

}  // namespace lockstep
