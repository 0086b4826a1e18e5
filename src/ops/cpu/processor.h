#pragma once

#include "ops/cpu/gemm/gemm.h"
#include "ops/cpu/precision.h"

namespace lockstep::cpu {

/// What decides the arithmetic and its kernel. ONEDNN_MAX_CPU_ISA hides instructions from us too.
struct Processor {
  bool avx2 = false;
  bool avx512 = false;
  bool vnni = false;  ///< On its widest vectors.
  bool bf16 = false;  ///< With AVX-512.
  bool amx = false;   ///< And this process may use it.
  bool one_integer_multiplier = false;

  static const Processor& current();
};

/// The precision that trains a text model most quickly. It is never chosen by timing, so that a run can be repeated.
Precision training_precision(const Processor& processor);

/// Our own kernel for `precision`. Where that is bf16 and the processor has none, widen the factors to fp32.
GemmUnit gemm_unit(Precision precision, const Processor& processor);

}  // namespace lockstep::cpu
