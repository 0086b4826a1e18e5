#pragma once

#include "ops/positions/rotary_pairs.h"
#include "ops/tensor.h"

namespace lockstep {

/// [positions, width] in fp32, on the device of `positions`. The two columns of pair i are the sine and the cosine of
/// position / base^(2i / width). `width` is even.
Tensor sinusoids(const Tensor& positions, int64_t width, RotaryPairs pairs = RotaryPairs::adjacent, double base = 1e4);

}  // namespace lockstep
