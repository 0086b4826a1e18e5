// What the integer tiles share: the choice of a scale, and packing lines that are contiguous along the depth. Highway
// includes this once for each instruction set.
#if defined(LOCKSTEP_OPS_CPU_GEMM_QUANTIZE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_GEMM_QUANTIZE_INL_H
#undef LOCKSTEP_OPS_CPU_GEMM_QUANTIZE_INL_H
#else
#define LOCKSTEP_OPS_CPU_GEMM_QUANTIZE_INL_H
#endif

#include <cmath>

#include "ops/cpu/gemm/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

// Highway offers VNNI's instructions only with later ones. On AVX2 they have an encoding of their own.
#undef LOCKSTEP_VNNI
#if HWY_MAX_BYTES == 64
#define LOCKSTEP_VNNI(instruction) instruction
#else
#define LOCKSTEP_VNNI(instruction) "%{vex%} " instruction
#endif

using Integers = hn::RebindToSigned<Floats>;
using Shorts = hn::Repartition<int16_t, Floats>;
using IntegerVector = hn::Vec<Integers>;

HWY_INLINE IntegerVector as_integers(Vector words) { return hn::BitCast(Integers(), words); }
HWY_INLINE Vector as_words(IntegerVector integers) { return hn::BitCast(Floats(), integers); }

/// In each word, the sum of the products of its two int16.
HWY_INLINE IntegerVector dot_pairs(IntegerVector left, IntegerVector right) {
  return hn::WidenMulPairwiseAdd(Integers(), hn::BitCast(Shorts(), left), hn::BitCast(Shorts(), right));
}

/// What the integers of one line may reach, before rounding.
struct IntegerLimits {
  float peak;  ///< The magnitude of each.
  float norm;  ///< Their L2 norm.
};

/// The value of the integer 1 in a line of `count` elements, with this sum of squares and this highest magnitude. It is
/// NaN if any element is not finite, and so is the product.
HWY_INLINE Vector quantization_scale(Vector squares, Vector peak, int64_t count, IntegerLimits limits) {
  // The peak alone bounds the norm, where the squares have underflowed or overflowed.
  const Vector bound = hn::Mul(peak, splat(std::sqrt(static_cast<float>(count)) / limits.norm));
  const Vector by_norm = hn::Min(hn::Mul(hn::Sqrt(squares), splat(1 / limits.norm)), bound);
  const Vector scale = hn::Max(hn::IfThenElse(hn::Lt(peak, splat(0x1p-50F)), bound, by_norm),
                               hn::MulAdd(peak, splat(1 / limits.peak), splat(0x1p-120F)));
  return hn::IfThenElse(hn::AndNot(hn::IsNaN(squares), hn::IsFinite(peak)), scale, hn::NaN(Floats()));
}

HWY_INLINE IntegerVector quantized(Vector values, Vector inverse_scale) {
  return hn::NearestIntInRange(Integers(), hn::Mul(values, inverse_scale));
}

/// Quantizes each row of a row-major left factor, by `quantize(first element, count, first word)`.
template <typename Quantize>
LeftFactor quantize_rows(const Gemm& gemm, Run run, const Quantize& quantize) {
  float* rows = room_for_left(gemm.out.rows, run.words);
  parallel_ranges(gemm.out.rows, run.count, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row)
      quantize(gemm.left.at<float>(row, run.first), run.count, rows + (row * run.words));
  });
  return {rows, run.words * int64_t{sizeof(float)}};
}

/// The same for some columns of a transposed right factor.
template <int64_t kStrip, typename Quantize>
void quantize_columns(const Gemm& gemm, Run run, int64_t first, int64_t columns, Strips<kStrip> strips,
                      const Quantize& quantize) {
  thread_local hwy::AlignedVector<float> room;
  float* lines = grown(room, kLanes * run.words);
  for (int64_t at = 0; at < columns; at += kLanes) {
    for (int64_t i = 0; i < std::min(kLanes, columns - at); ++i)
      quantize(gemm.right.at<float>(run.first, first + at + i), run.count, lines + (i * run.words));
    transpose_lines<kStrip>(lines, run.words, columns - at, run.words, run.words, strips.at(0, at));
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
