#include "ops/exact/elementwise.h"

#include "ops/autograd.h"
#include "ops/cpu/kernels/kernels.h"

namespace lockstep {

Tensor add_scaled(const Tensor& values, const Tensor& others, double factor, bool exact) {
  if (!exact) return values.add_(others, factor);
  cpu::add_scaled(elements<float>(values), elements<float>(others).data(), static_cast<float>(factor), false);
  return values;
}

Tensor move_towards(const Tensor& values, const Tensor& target, double weight, bool exact) {
  if (!exact) return values.lerp_(target, weight);
  cpu::add_scaled(elements<float>(values), elements<float>(target).data(), static_cast<float>(weight), true);
  return values;
}

Tensor tanh_of(const Tensor& x, bool exact) {
  if (!exact) return x.tanh();
  const Tensor result = x.detach().contiguous().tanh();  // This pads the last elements to a whole vector.
  return with_backward(result.alias(), {x},
                       [result](const Tensor& gradient) { return std::vector{gradient * (1 - (result * result))}; });
}

Tensor sigmoid_of(const Tensor& x, bool exact) { return exact ? (tanh_of(x * 0.5, true) + 1) * 0.5 : x.sigmoid(); }

}  // namespace lockstep
