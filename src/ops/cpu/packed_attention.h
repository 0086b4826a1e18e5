#pragma once

#include "ops/operations.h"

namespace lockstep::cpu {

/// Operations::attention by the vector kernels. If `portable`, its bits are the same with AVX2 as with AVX-512.
Tensor packed_attention(const Tensor& queries, const Tensor& packed, const AttentionLayout& layout,
                        const Dropout& dropout, bool portable);

}  // namespace lockstep::cpu
