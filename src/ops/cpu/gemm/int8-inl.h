// The GEMM in int8, for prediction. The left factor is activations, with a scale for each group of 64 in a row, so that
// an outlier channel coarsens its own group alone. The right factor is weights, with a scale for each column.
//
// Word w of a group holds its elements w, 16 + w, 32 + w and 48 + w. Without VNNI, each half of a word sums the
// products of half a group in 16 bits. Both factors are scaled so that neither this sum nor a pair of products can
// overflow, whatever the values, and so every processor gives the same bits.
//
// A line's words are a weight's scale, and then for each group one word and its elements. That word is an activation's
// scale, or what a weight's sums start from: activations are stored plus 128, and it takes that off again. Highway
// includes this once for each instruction set.
#if defined(LOCKSTEP_OPS_CPU_GEMM_INT8_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_GEMM_INT8_INL_H
#undef LOCKSTEP_OPS_CPU_GEMM_INT8_INL_H
#else
#define LOCKSTEP_OPS_CPU_GEMM_INT8_INL_H
#endif

#include <bit>

#include "ops/cpu/gemm/quantize-inl.h"
#include "ops/cpu/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// Whether this instruction set does `unit` with VNNI.
inline bool sums_int8_in_words(GemmUnit unit) {
  return HWY_ARCH_X86_64 && HWY_MAX_BYTES >= 32 && unit == GemmUnit::int8_vnni;
}

class Int8Packer {
 public:
  static constexpr int64_t kGroupWords = 16;
  static constexpr int64_t kGroup = 4 * kGroupWords;

  static LeftFactor pack_left(const Gemm& gemm, std::span<const Run> runs, int64_t /*words*/) {
    HWY_ASSERT(gemm.left.column_step == 1 && gemm.grid == nullptr);
    return quantize_rows(gemm, runs[0], quantize_activations);
  }

  static void pack_right(const Gemm& gemm, Run run, int64_t first, int64_t columns,
                         Strips<RegisterTile::kStrip> strips) {
    HWY_ASSERT(gemm.right.row_step == 1 || gemm.depth == 1);
    quantize_columns(gemm, run, first, columns, strips, [&](const float* line, int64_t count, float* words) HWY_ATTR {
      quantize_weights(line, count, sums_int8_in_words(gemm.unit), words);
    });
  }

 private:
  static constexpr int64_t kQuarter = kGroupWords / kLanes;
  /// Of half a group. Rounding adds at most 2.83 to its norm, and the root of 2^15 is 181.
  static constexpr IntegerLimits kLimits = {.peak = 127, .norm = 178};

  class Group {
   public:
    HWY_INLINE Group(const float* first, int64_t count) {
      HWY_UNROLL(16)
      for (int64_t i = 0; i < 4 * kQuarter; ++i)
        values_[i] =
            count >= kGroup ? load(first + (i * kLanes)) : words_along(first + (i * kLanes), count - (i * kLanes));
    }

    /// The greater of the halves' sums of squares, or NaN.
    HWY_INLINE float squares() const {
      LaneSum low(/*portable=*/true);
      LaneSum high(/*portable=*/true);
      HWY_UNROLL(8)
      for (int64_t i = 0; i < 2 * kQuarter; ++i) {
        low.add_product(values_[i], values_[i]);
        high.add_product(values_[i + (2 * kQuarter)], values_[i + (2 * kQuarter)]);
      }
      return greater_or_nan(low.total(), high.total());
    }

    HWY_INLINE Vector peaks() const {
      Vector peak = hn::Abs(values_[0]);
      HWY_UNROLL(16)
      for (int64_t i = 1; i < 4 * kQuarter; ++i) peak = hn::Max(peak, hn::Abs(values_[i]));
      return peak;
    }

    /// Of the sums of two elements in half a word. Times 255, such a sum of weights must not saturate `vpmaddubsw`.
    HWY_INLINE Vector peaks_of_pairs() const {
      Vector peak = splat(0);
      for (const int64_t half : {int64_t{0}, 2 * kQuarter}) {
        for (int64_t i = half; i < half + kQuarter; ++i)
          peak = hn::Max(peak, hn::Abs(hn::Add(values_[i], values_[i + kQuarter])));
      }
      return peak;
    }

    /// Stores the elements plus 128, or as they are. Returns the sums of the two halves.
    template <bool kUnsigned>
    HWY_INLINE std::array<IntegerVector, 2> write(Vector inverse_scale, float* words) const {
      std::array sums{hn::Zero(Integers()), hn::Zero(Integers())};
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kQuarter; ++i) {
        IntegerVector word = hn::Zero(Integers());
        HWY_UNROLL(4)
        for (int64_t byte = 3; byte >= 0; --byte) {
          const IntegerVector element = quantized(values_[(byte * kQuarter) + i], inverse_scale);
          word = hn::Add(hn::ShiftLeft<8>(word), element);
          sums[byte / 2] = hn::Add(sums[byte / 2], element);
        }
        const IntegerVector offsets = hn::BitCast(Integers(), hn::Set(Words(), 0x80808080));
        word = hn::Add(word, offsets);
        store(as_words(kUnsigned ? word : hn::Xor(word, offsets)), words + (i * kLanes));
      }
      return sums;
    }

   private:
    std::array<Vector, 4 * kQuarter> values_;
  };

  static HWY_INLINE float greater_or_nan(float one, float other) {
    return std::isunordered(one, other) ? one + other : std::max(one, other);
  }

  static HWY_INLINE Vector scale_for(float squares, Vector peaks) {
    return quantization_scale(splat(squares), hn::MaxOfLanes(Floats(), peaks), kGroup / 2, kLimits);
  }

  static void quantize_activations(const float* line, int64_t count, float* words) {
    // In two loops, so that one group's root and division overlap the next one's.
    for (int64_t at = 0, word = 1; at < count; at += kGroup, word += 1 + kGroupWords) {
      const Group group(line + at, count - at);
      words[word] = hn::GetLane(scale_for(group.squares(), group.peaks()));
    }
    for (int64_t at = 0, word = 1; at < count; at += kGroup, word += 1 + kGroupWords)
      Group(line + at, count - at).write<true>(splat(1 / words[word]), words + word + 1);
  }

  static void quantize_weights(const float* line, int64_t count, bool sums_in_words, float* words) {
    float squares = 0;
    Vector peaks = splat(0);
    for (int64_t at = 0; at < count; at += kGroup) {
      const Group group(line + at, count - at);
      squares = greater_or_nan(squares, group.squares());
      peaks = hn::Max(peaks, hn::Max(group.peaks(), group.peaks_of_pairs()));
    }
    words[0] = hn::GetLane(scale_for(squares, peaks));
    for (int64_t at = 0, word = 1; at < count; at += kGroup, word += 1 + kGroupWords) {
      const auto sums = Group(line + at, count - at).write<false>(splat(1 / words[0]), words + word + 1);
      const auto start = [&](int half)
                             HWY_ATTR { return -128U * static_cast<uint32_t>(hn::ReduceSum(Integers(), sums[half])); };
      words[word] = std::bit_cast<float>(sums_in_words ? start(0) + start(1) : (start(0) & 0xFFFF) | (start(1) << 16));
    }
  }
};

class Int8Tile : public RegisterTile {
 public:
  using Packer = Int8Packer;
  static constexpr int64_t kHeaderWords = 1;
  static constexpr int64_t kStep = 1 + Packer::kGroupWords;
  static constexpr int64_t kStepElements = Packer::kGroup;

  explicit Int8Tile(GemmUnit unit) : loop_(sums_int8_in_words(unit) ? run<true> : run<false>) {}

  void multiply(const LeftTile& left, const float* strip, int64_t words, int64_t /*columns*/, OutputFetcher& fetcher,
                float* sums) const {
    loop_(left, strip, words, fetcher, sums);
  }

 private:
  /// As Int16Tile's. Without VNNI, `sum` is two int16 in each word.
  template <bool kVnni>
  static HWY_INLINE IntegerVector add_products(IntegerVector sum, Vector left, const float* right, int64_t vector) {
#if HWY_ARCH_X86_64 && HWY_MAX_BYTES >= 32
    if constexpr (kVnni) {
      asm(LOCKSTEP_VNNI("vpdpbusd") " %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(load(right).raw));
      return sum;
    }
    Vector products;
    if (kLanes == 8 && vector == 2) {
      asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
          : "+v"(sum.raw), "=v"(products.raw)
          : "v"(left.raw), "m"(*reinterpret_cast<const Vector*>(right)));
    } else {
      asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
          : "+v"(sum.raw), "=v"(products.raw)
          : "v"(left.raw), "v"(load(right).raw));
    }
    return sum;
#else
    static_cast<void>(vector);
    const auto products = hn::SatWidenMulPairwiseAdd(Shorts(), hn::BitCast(hn::Repartition<uint8_t, Floats>(), left),
                                                     hn::BitCast(hn::Repartition<int8_t, Floats>(), load(right)));
    return hn::BitCast(Integers(), hn::Add(hn::BitCast(Shorts(), sum), products));
#endif
  }

  template <bool kVnni>
  static HWY_NOINLINE void run(const LeftTile& left, const float* strip, int64_t words, OutputFetcher& fetcher,
                               float* out) {
    const LeftWords lefts(left);
    HWY_UNROLL(24)
    for (int64_t i = 0; i < 3 * kRows; ++i) store(splat(0), out + (i * kLanes));
    for (int64_t group = kHeaderWords; group < words; group += kStep) {
      fetcher.fetch_row();
      std::array<IntegerVector, 3 * kRows> sums;
      HWY_UNROLL(24)
      for (int64_t i = 0; i < 3 * kRows; ++i) sums[i] = as_integers(load(strip + (group * kStrip) + (i % 3 * kLanes)));
      for (int64_t k = group + 1; k < group + kStep; ++k) {
        HWY_UNROLL(24)
        for (int64_t i = 0; i < 3 * kRows; ++i) {
          sums[i] = add_products<kVnni>(sums[i], lefts.at(i / 3, k * kWordBytes),
                                        strip + (k * kStrip) + (i % 3 * kLanes), i % 3);
        }
      }
      HWY_UNROLL(24)
      for (int64_t i = 0; i < 3 * kRows; ++i) {
        const IntegerVector whole = kVnni ? sums[i] : dot_pairs(sums[i], hn::Set(Integers(), 0x00010001));
        float* total = out + (i * kLanes);
        store(hn::MulAdd(hn::ConvertTo(Floats(), whole), lefts.at(i / 3, group * kWordBytes), load(total)), total);
      }
    }
    HWY_UNROLL(24)
    for (int64_t i = 0; i < 3 * kRows; ++i)
      store(hn::Mul(load(out + (i * kLanes)), load(strip + (i % 3 * kLanes))), out + (i * kLanes));
  }

  decltype(&run<false>) loop_;
};

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
