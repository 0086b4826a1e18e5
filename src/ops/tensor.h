#pragma once

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <span>
#include <vector>

namespace lockstep {

using Tensor = at::Tensor;

/// The elements of a contiguous tensor in host memory.
template <typename T>
std::span<T> elements(const Tensor& tensor) {
  TORCH_CHECK(tensor.is_cpu() && tensor.is_contiguous());
  return {tensor.data_ptr<T>(), static_cast<size_t>(tensor.numel())};
}

/// A copy of the elements on the host, which waits for the device.
template <typename T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor host = tensor.detach().to(at::kCPU, c10::CppTypeToScalarType<T>::value).contiguous();
  const std::span<T> values = elements<T>(host);
  return {values.begin(), values.end()};
}

/// A host tensor on `device`: itself on the CPU, and else a copy through pinned memory, which does not wait for the
/// device. Autograd differentiates it.
Tensor to_device(const Tensor& host, at::Device device);

/// A copy outside autograd, in memory of its own, or undefined if `rows` is. MKL's results depend on alignment.
inline Tensor own_copy(const Tensor& rows) {
  return rows.defined() ? rows.detach().clone(at::MemoryFormat::Contiguous) : Tensor();
}

/// A 1-D tensor with a copy of `values`.
template <typename T>
Tensor to_tensor(const std::vector<T>& values, at::Device device) {
  return to_device(at::tensor(at::ArrayRef<T>(values), at::dtype(c10::CppTypeToScalarType<T>::value)), device);
}

}  // namespace lockstep
