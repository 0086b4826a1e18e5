#pragma once

#include <span>
#include <vector>

#include "base/exact_sum.h"
#include "collective/group.h"
#include "ops/exact/grid.h"
#include "ops/tensor.h"

// Sums that do not depend on the order of their terms, for contiguous tensors on the host.

namespace lockstep {

/// Rounds fp32 `terms` to the grid, and adds them to the fp64 `sums`.
void add_on_grid(const Tensor& terms, const Grid& grid, const Tensor& sums);
/// The same for rows: row i goes to row `ids[i]`. An id may repeat.
void add_rows_on_grid(const Tensor& terms, std::span<const int64_t> ids, const Grid& grid, const Tensor& sums);

/// A bucket is cut among the workers only at multiples of this many elements.
constexpr int64_t kNormBlock = 128;

/// The sum of the squares of `scale` times fp32 or fp64 `values`. The sums of a whole's parts add up to the same
/// wherever it is cut: a matrix between rows, and a vector at multiples of kNormBlock, where its part starts at
/// `offset`.
ExactSum sum_of_squares(const Tensor& values, int64_t offset = 0, float scale = 1);

/// The value of each of `sums`, added up over the group.
std::vector<double> all_reduce(std::span<const ExactSum> sums, const Group& group);

/// The squared norm of a gradient on `grid`, of which this worker has `parts`, as an fp64 scalar.
Tensor exact_squared_norm(std::span<const Tensor> parts, const Grid& grid, const Group& group);

}  // namespace lockstep
