#include "ops/positions/sinusoids.h"

namespace lockstep {

Tensor sinusoids(const Tensor& positions, int64_t width, RotaryPairs pairs, double base) {
  // In fp64, since the angles of a document's last rows are many thousands of radians.
  const Tensor wide = positions.to(at::kDouble);
  const Tensor speeds = at::pow(base, at::arange(0, width, 2, wide.options()) / -static_cast<double>(width));
  const Tensor angles = at::outer(wide, speeds);
  return at::stack({angles.sin(), angles.cos()}, pairs == RotaryPairs::adjacent ? 2 : 1).flatten(1).to(at::kFloat);
}

}  // namespace lockstep
