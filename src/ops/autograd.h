#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ops/tensor.h"

namespace lockstep {

/// From the gradient of an output to those of the inputs, in order. One left undefined, or left off the end, is zero.
using Backward = std::function<std::vector<Tensor>(const Tensor& gradient)>;

/// Whether autograd will want a gradient through any of `inputs`.
bool needs_gradient(const std::vector<Tensor>& inputs);

/// Makes `output`, computed outside autograd, a function of `inputs`. `backward` runs at most once, and must not
/// capture the result. List a parameter among the inputs even where `backward` adds to its gradient directly: that is
/// how autograd knows when the gradient is final.
Tensor with_backward(Tensor output, const std::vector<Tensor>& inputs, Backward backward);

/// `function(x)`, keeping none of its activations: the backward pass runs it again.
Tensor recomputed(const Tensor& x, const std::vector<Tensor>& parameters,
                  std::function<Tensor(const Tensor&)> function);

/// One backward pass from several tensors, each with its gradient.
void backward_from(const std::vector<Tensor>& outputs, const std::vector<Tensor>& gradients);

/// A gradient hook: calls `action` in each backward pass that reaches the leaf, once the leaf's gradient is complete.
/// The hook is removed when the returned handle is destroyed.
std::shared_ptr<void> on_final_gradient(const Tensor& leaf, std::function<void()> action);

/// Calls `before` and `after` around the backward pass of the operation that made `output`, if it has one.
void around_backward(const Tensor& output, std::function<void()> before, std::function<void()> after);

}  // namespace lockstep
