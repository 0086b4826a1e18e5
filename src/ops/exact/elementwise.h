#pragma once

#include "ops/tensor.h"

// ATen computes the last few elements of each thread's range by other instructions than the rest, so for some
// operations an element's bits depend on where it lies. Where `exact`, these forms of them give the same bits anywhere.
// Tensors are fp32 and contiguous.

namespace lockstep {

/// values += factor * others. Returns `values`, as does the next.
Tensor add_scaled(const Tensor& values, const Tensor& others, double factor, bool exact);
/// lerp: values += weight * (target - values).
Tensor move_towards(const Tensor& values, const Tensor& target, double weight, bool exact);

/// Autograd differentiates these two.
Tensor tanh_of(const Tensor& x, bool exact);
Tensor sigmoid_of(const Tensor& x, bool exact);

}  // namespace lockstep
