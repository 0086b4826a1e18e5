#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lockstep {

/// Replaces each of `values`, none of them negative, by its index in `distinct`, to which it is added when first seen.
/// `distinct` has no repeats to begin with, and can't come to hold more than `most`.
void index_distinct(std::span<int32_t> values, std::vector<int32_t>& distinct, size_t most);

}  // namespace lockstep
