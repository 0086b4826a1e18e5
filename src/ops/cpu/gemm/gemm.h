#pragma once

#include <cstdint>
#include <span>

#include "ops/cpu/kernels/kernels.h"

namespace lockstep::cpu {

/// A GEMM's operand, row-major or transposed: one of its steps is 1.
struct Strided {
  const void* data = nullptr;
  int64_t row_step = 0;
  int64_t column_step = 0;

  template <typename T>
  const T* at(int64_t row, int64_t column) const {
    return static_cast<const T*>(data) + (row * row_step) + (column * column_step);
  }
};

/// The arithmetic, and the instructions that do it. The processor must have those. The integer units take fp32 factors
/// and quantize them, and those of one width give the same bits.
enum class GemmUnit { fp32, bf16_avx512, bf16_amx, int16, int16_winograd, int16_vnni, int8, int8_vnni };

/// Room for a right factor in the kernel's own layout, so that one which does not change is packed once.
struct PackedFactor {
  float* words = nullptr;  ///< [packed_words(gemm)], aligned to 64 bytes
  bool filled = false;
};

struct Gemm {
  /// [out.rows, depth]. In bf16 and row-major, an odd depth must be followed by a zero in each row.
  Strided left;
  Strided right;  ///< [depth, out.columns]
  int64_t depth = 0;
  GemmUnit unit = GemmUnit::fp32;  ///< For int8, both factors are contiguous along the depth.
  Matrix out;                      ///< Of the factors' type, or fp32; with a `grid`, fp64.
  const float* bias = nullptr;     ///< [out.columns]; optional, and unused with `add`
  bool add = false;                ///< Not for a bf16 `out`.
  PackedFactor* packed = nullptr;
  /// For a weight's gradient, where `left` is transposed and `right` row-major: each of the `chunks` of the depth gives
  /// a term, which is added to `out` on this grid.
  const Grid* grid = nullptr;
  std::span<const int64_t> chunks;
};

/// out = left × right + bias, or out += left × right. An element's bits depend on neither the other rows, the threads
/// nor, except in bf16, the width of the processor's vectors.
void multiply(const Gemm& gemm);

int64_t packed_words(const Gemm& gemm);

/// Whether `multiply` is quicker than oneDNN and MKL: with AVX-512, and an `out` wide enough to share among threads.
bool beats_libraries(const Gemm& gemm);

}  // namespace lockstep::cpu
