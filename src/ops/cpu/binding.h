#pragma once

#include "ops/cpu/kernels/kernels.h"
#include "ops/operations.h"

// Tensors as the vector kernels take them.
namespace lockstep::cpu {

inline Matrix matrix(const Tensor& tensor) {
  TORCH_CHECK(tensor.scalar_type() == at::kFloat || tensor.scalar_type() == at::kBFloat16);
  TORCH_CHECK(tensor.dim() == 2 && (tensor.size(1) == 1 || tensor.stride(1) == 1));
  return {tensor.data_ptr(), tensor.size(0), tensor.size(1), tensor.stride(0), tensor.scalar_type() == at::kBFloat16};
}

inline float* floats(const Tensor& tensor) { return tensor.data_ptr<float>(); }

/// A tensor as the kernels read it: detached and contiguous.
inline Tensor plain(const Tensor& tensor) { return tensor.detach().contiguous(); }

inline DropoutRows rows_of(const Dropout& dropout, const Tensor& x) {
  if (dropout.rate == 0) return {};
  TORCH_CHECK(dropout.identities.numel() == x.size(0));
  return {dropout.rate, dropout.key, elements<int64_t>(dropout.identities).data()};
}

}  // namespace lockstep::cpu
