#include "ops/compute.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <hwy/targets.h>
#include <oneapi/dnnl/dnnl.h>
#include <torch/version.h>

#include "ops/cpu/kernels/kernels.h"

namespace lockstep {

Compute make_cpu_compute(at::ScalarType precision, int threads) {
  // LibTorch, oneDNN and our kernels share the one OpenMP pool that this sizes.
  at::set_num_threads(threads);
#ifdef __x86_64__
  // ONEDNN_MAX_CPU_ISA=AVX2 limits our kernels too. In Highway, wider targets have lower bits than AVX2.
  if ((dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core) != dnnl_cpu_isa_avx512_core)
    hwy::DisableTargets(HWY_AVX2 - 1);
#endif
  return {.device = at::kCPU, .precision = precision, .operations = make_cpu_operations()};
}

bool cpu_has_bf16() {
#ifdef __x86_64__
  return (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) == dnnl_cpu_isa_avx512_core_bf16;
#else
  return false;
#endif
}

std::string cpu_vector_instructions() { return cpu::instruction_set(); }

std::string compute_library_versions() {
  const dnnl_version_t& dnnl = *dnnl_version();
  return fmt::format("LibTorch {}, oneDNN {}.{}.{}", TORCH_VERSION, dnnl.major, dnnl.minor, dnnl.patch);
}

}  // namespace lockstep
