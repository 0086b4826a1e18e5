#pragma once

#include "ops/cpu/processor.h"
#include "ops/tensor.h"

namespace lockstep::cpu {

inline bool is_bf16(const Tensor& matrix) { return matrix.scalar_type() == at::kBFloat16; }

/// out = left × right + bias, or out += left × right, for our own kernel.
inline Gemm describe_gemm(const Tensor& left, const Tensor& right, const Tensor& bias, const Tensor& out, bool add) {
  const auto strided = [](const Tensor& matrix) {
    const void* data = matrix.const_data_ptr();
    return matrix.is_contiguous() ? Strided{data, matrix.size(1), 1} : Strided{data, 1, matrix.size(0)};
  };
  for (const Tensor& factor : {left, right}) TORCH_CHECK(factor.is_contiguous() || factor.t().is_contiguous());
  TORCH_CHECK(left.size(1) == right.size(0) && left.dtype() == right.dtype() && out.is_contiguous());
  return {.left = strided(left),
          .right = strided(right),
          .depth = left.size(1),
          .unit = gemm_unit(is_bf16(left) ? Precision::bf16 : Precision::fp32, Processor::current()),
          .out = {out.data_ptr(), out.size(0), out.size(1), out.size(1), is_bf16(out)},
          .bias = bias.defined() ? elements<float>(bias).data() : nullptr,
          .add = add};
}

}  // namespace lockstep::cpu
