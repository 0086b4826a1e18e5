#pragma once

#include <memory>

#include "ops/tensor.h"

namespace lockstep::cpu {

/// Matrix products through oneDNN, compiled once for each shape. The factors are both fp32 or both bf16, each row-major
/// or transposed; sums are kept in fp32.
class Products {
 public:
  Products();
  ~Products();

  /// left × right, plus the fp32 `bias` on each row if it is defined, in the factors' type.
  Tensor multiply(const Tensor& left, const Tensor& right, const Tensor& bias = {});
  /// Adds left × right to the row-major fp32 matrix `sums`.
  void accumulate(const Tensor& left, const Tensor& right, const Tensor& sums);

 private:
  class Cache;
  std::unique_ptr<Cache> cache_;
};

}  // namespace lockstep::cpu
