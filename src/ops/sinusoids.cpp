#include "ops/sinusoids.h"

namespace lockstep {

Tensor sinusoids(const Tensor& positions, int64_t width) {
  // In fp64, since the angles of a document's last rows are many thousands of radians.
  const Tensor wide = positions.to(at::kDouble);
  const Tensor speeds = at::pow(1e4, at::arange(0, width, 2, wide.options()) / -static_cast<double>(width));
  const Tensor angles = at::outer(wide, speeds);
  return at::stack({angles.sin(), angles.cos()}, 2).flatten(1).to(at::kFloat);
}

}  // namespace lockstep
