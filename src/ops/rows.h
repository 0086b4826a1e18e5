#pragma once

#include "ops/parameter.h"

namespace lockstep {

/// The rows `ids` (int64) of a table, in fp32. Their gradient never passes through a matrix of the table's size.
Tensor lookup(Parameter& table, const Tensor& ids);

/// The sum of `gradients` on the rows `ids`, which ascend and include every row that they touch.
RowGradient merge_rows(const std::vector<RowGradient>& gradients, const Tensor& ids, int64_t width);

/// The parameter's whole gradient, times `scale`, as a new tensor. The parameter's own is cleared.
Tensor take_gradient(Parameter& parameter, const Tensor& scale);

}  // namespace lockstep
