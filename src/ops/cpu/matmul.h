#pragma once

#include <memory>

#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/precision.h"
#include "ops/tensor.h"

namespace lockstep::cpu {

/// A matmul's right operand.
struct Factor {
  Tensor matrix;
  /// Its elements do not change until `forget_constants`, so a packed copy may be kept.
  bool constant = false;
};

/// Matrix multiplication (GEMM). The factors are both fp32 or both bf16, each row-major or transposed; sums are kept in
/// fp32.
class Matmul {
 public:
  virtual ~Matmul() = default;

  /// left × right, plus the fp32 `bias` on each row if it is defined, in the factors' type.
  virtual Tensor multiply(const Tensor& left, const Factor& right, const Tensor& bias = {}) = 0;
  /// Adds left × right to the row-major fp32 matrix `sums`.
  virtual void accumulate(const Tensor& left, const Factor& right, const Tensor& sums) = 0;
  /// Adds gradientᵀ × input to `sums`. All three are row-major.
  virtual void accumulate_weight_gradient(const Tensor& gradient, const Tensor& input, const Summation& summation,
                                          const Tensor& sums) = 0;
  virtual void forget_constants() = 0;
};

/// By the quickest route for each shape: oneDNN, MKL or our own kernel. It takes no Summation with a grid.
std::unique_ptr<Matmul> make_quickest_matmul();

/// By our own kernel alone, so that a row's result depends on neither the other rows nor the threads. fp32 factors are
/// quantized to `precision`, where that is one of the integers. int8 is for forward passes; the rest is then in int16.
std::unique_ptr<Matmul> make_exact_matmul(Precision precision = Precision::fp32);

}  // namespace lockstep::cpu
