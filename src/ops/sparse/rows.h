#pragma once

#include <vector>

#include "ops/parameter.h"

namespace lockstep {

/// The rows `ids` of a table, in fp32. Their gradient never passes through a matrix of the table's size.
Tensor lookup(Parameter& table, std::vector<int64_t> ids);

/// The sum of some gradients of one table, with ascending ids. If the table has a grid, it is on that, in fp64.
RowGradient merge_rows(const std::vector<RowGradient>& gradients, const Parameter& table);

}  // namespace lockstep
