#pragma once

#include "collective/group.h"
#include "ops/tensor.h"
#include "optim/table/layout.h"

namespace lockstep {

/// Throws an InputError on every process, with the size needed and how many processes would hold it, unless each host
/// has room for its processes' shards. `row_floats` counts a row's optimizer state too. Every process calls this.
void check_table_fits(const TableLayout& layout, int64_t row_floats, const Group& group);

/// An fp32 matrix of zeros on the host, in a mapping of its own. It can use huge pages, which save TLB misses on
/// scattered rows, and it goes back to the system when it is freed.
Tensor mapped_zeros(int64_t rows, int64_t width);

}  // namespace lockstep
