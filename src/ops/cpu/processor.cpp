#include "ops/cpu/processor.h"

#include <oneapi/dnnl/dnnl.h>

namespace lockstep::cpu {
namespace {

Processor examine_processor() {
#ifdef __x86_64__
  // oneDNN reports AMX only once it has got Linux's leave to use it.
  const auto has = [](dnnl_cpu_isa_t instructions) {
    return (dnnl_get_effective_cpu_isa() & instructions) == instructions;
  };
  return {.avx2 = has(dnnl_cpu_isa_avx2),
          .avx512 = has(dnnl_cpu_isa_avx512_core),
          .vnni = has(has(dnnl_cpu_isa_avx512_core) ? dnnl_cpu_isa_avx512_core_vnni : dnnl_cpu_isa_avx2_vnni),
          .bf16 = has(dnnl_cpu_isa_avx512_core_bf16),
          .amx = has(dnnl_cpu_isa_avx512_core_amx),
          .one_integer_multiplier =
              __builtin_cpu_is("amdfam17h") || __builtin_cpu_is("haswell") || __builtin_cpu_is("broadwell")};
#else
  return {};
#endif
}

}  // namespace

const Processor& Processor::current() {
  static const Processor kCurrent = examine_processor();
  return kCurrent;
}

// clang-format off
Precision training_precision(const Processor& processor) {
  if (processor.bf16)   return Precision::bf16;   // As quick as int16 or quicker, and it halves the activations too.
  if (processor.vnni)   return Precision::int16;  // One instruction does twice the multiply-adds of fp32's.
  if (processor.avx512) return Precision::fp32;   // Two ports serve both, and int16 takes two instructions.
  if (processor.avx2)   return Precision::int16;  // Integers have three or four ports, and fp32's multiply-add two.
  return Precision::fp32;                         // The integer kernels are tuned for x86-64 alone.
}

GemmUnit gemm_unit(Precision precision, const Processor& processor) {
  using enum Precision;
  const bool few = processor.one_integer_multiplier;
  if (precision == bf16 && processor.amx)   return GemmUnit::bf16_amx;        // A matrix unit.
  if (precision == bf16 && processor.bf16)  return GemmUnit::bf16_avx512;     // Two products in a lane.
  if (precision == int16 && processor.vnni) return GemmUnit::int16_vnni;      // Multiplies and adds at once.
  if (precision == int16 && few)            return GemmUnit::int16_winograd;  // Half the multiplications.
  if (precision == int16)                   return GemmUnit::int16;           // Fewer loads than Winograd's form.
  if (precision == int8 && processor.vnni)  return GemmUnit::int8_vnni;       // Multiplies and adds at once.
  if (precision == int8)                    return GemmUnit::int8;            // Widens its sums once in 64 elements.
  return GemmUnit::fp32;                                                      // Products of bf16 are exact in it too.
}
// clang-format on

}  // namespace lockstep::cpu
