#pragma once

#include "ops/tensor.h"

namespace lockstep {

/// [positions, width] in fp32, on the device of `positions`. Columns 2i and 2i + 1 are the sine and the cosine of
/// position / 10000^(2i / width). `width` is even.
Tensor sinusoids(const Tensor& positions, int64_t width);

}  // namespace lockstep
