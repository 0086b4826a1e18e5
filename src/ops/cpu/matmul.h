#pragma once

#include <memory>

#include "ops/tensor.h"

namespace lockstep::cpu {

/// A matmul's right operand.
struct Factor {
  Tensor matrix;
  /// Its elements never change, so a copy in oneDNN's own layout may be kept.
  bool constant = false;
};

/// Matrix multiplication (GEMM) through oneDNN, compiled once for each shape, or by another route where that is
/// quicker. The factors are both fp32 or both bf16, each row-major or transposed; sums are kept in fp32.
class Matmul {
 public:
  Matmul();
  ~Matmul();

  /// left × right, plus the fp32 `bias` on each row if it is defined, in the factors' type.
  Tensor multiply(const Tensor& left, const Factor& right, const Tensor& bias = {});
  /// Adds left × right to the row-major fp32 matrix `sums`.
  void accumulate(const Tensor& left, const Factor& right, const Tensor& sums);
  /// Adds gradientᵀ × input to it. Both are row-major.
  void accumulate_weight_gradient(const Tensor& gradient, const Tensor& input, const Tensor& sums);

 private:
  class Cache;
  std::unique_ptr<Cache> cache_;
};

}  // namespace lockstep::cpu
