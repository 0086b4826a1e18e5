// What the GEMM's tiles share. Highway includes this once for each instruction set.
//
// Depth (the K dimension) is counted in words of 32 bits. A word is one fp32 element, or two bf16 elements that are
// consecutive along K, and is copied as a float.
#if defined(LOCKSTEP_OPS_CPU_GEMM_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_GEMM_PACKING_INL_H
#undef LOCKSTEP_OPS_CPU_GEMM_PACKING_INL_H
#else
#define LOCKSTEP_OPS_CPU_GEMM_PACKING_INL_H
#endif

#include <hwy/aligned_allocator.h>

#include <array>

#include "ops/cpu/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

template <typename T>
constexpr int64_t kInWord = std::is_same_v<T, float> ? 1 : 2;

using Square = std::array<Vector, kLanes>;

inline float* grown(hwy::AlignedVector<float>& room, int64_t size) {
  if (std::ssize(room) < size) room.resize(size);
  return room.data();
}

HWY_INLINE void transpose(Square& lines) {
  HWY_UNROLL(4)
  for (int64_t span = 1; span < kLanes; span *= 2) {
    const Square before = lines;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      lines[2 * i] = hn::InterleaveWholeLower(Floats(), before[i], before[i + (kLanes / 2)]);
      lines[(2 * i) + 1] = hn::InterleaveWholeUpper(Floats(), before[i], before[i + (kLanes / 2)]);
    }
  }
}

/// A vector of words that follow each other along the depth, with zeros after `elements`.
template <typename T>
HWY_INLINE Vector words_along(const T* first, int64_t elements) {
  const hn::Repartition<T, Floats> whole;
  if (elements >= kLanes * kInWord<T>) return hn::BitCast(Floats(), hn::LoadU(whole, first));
  return hn::BitCast(Floats(), hn::LoadN(whole, first, elements > 0 ? elements : 0));
}

/// A factor whose adjacent rows or columns are contiguous, and whose depth is not.
template <typename T>
struct Across {
  const T* first;
  int64_t step;   ///< Along the depth.
  int64_t depth;  ///< In elements. Those after it read as zeros.

  /// Word `k` of each of `count` rows or columns from `at`.
  template <typename Count>
  HWY_INLINE Vector words(int64_t k, int64_t at, Count count) const {
    k *= kInWord<T>;
    if (k >= depth) return splat(0);
    const Vector even = load(first + (k * step) + at, count);
    if constexpr (kInWord<T> == 1) return even;
    const Vector low = hn::BitCast(Floats(), hn::ShiftRight<16>(hn::BitCast(Words(), even)));
    return k + 1 < depth ? hn::Or(low, load(first + ((k + 1) * step) + at, count)) : low;
  }
};

/// One tile's rows of the left factor.
struct LeftTile {
  const char* data;
  int64_t row_bytes;  ///< From one row to the next; 0 where they are packed.
  int64_t rows;
};

/// Prefetches a tile of the output while it is computed. A row at a time, since many cache misses at once would stall
/// the multiply-adds.
struct OutputFetcher {
  const char* next;
  int64_t row_bytes;
  int64_t tile_bytes;  ///< Of one row.
  int64_t rows;        ///< That are left.

  HWY_INLINE void fetch_row() {
    if (rows <= 0) return;
    for (int64_t at = 0; at < tile_bytes; at += 64) __builtin_prefetch(next + at, 0, 2);
    next += row_bytes;
    --rows;
  }
};

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
