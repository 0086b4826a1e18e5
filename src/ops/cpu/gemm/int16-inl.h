// The GEMM in int16. Each row of the left factor and each column of the right is scaled so that its L2 norm is under
// the root of 2^31. By Cauchy-Schwarz their product then fits int32, so it is exact in any order and by any
// instructions.
//
// A line's words are its scale, its Winograd term, and then its elements in pairs. Highway includes this once for each
// instruction set.
#if defined(LOCKSTEP_OPS_CPU_GEMM_INT16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_GEMM_INT16_INL_H
#undef LOCKSTEP_OPS_CPU_GEMM_INT16_INL_H
#else
#define LOCKSTEP_OPS_CPU_GEMM_INT16_INL_H
#endif

#include <bit>

#include "ops/cpu/gemm/quantize-inl.h"
#include "ops/cpu/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

class Int16Packer {
 public:
  static constexpr int64_t kHeaderWords = 2;

  static LeftFactor pack_left(const Gemm& gemm, std::span<const Run> runs, int64_t words) {
    if (gemm.left.column_step == 1 && gemm.grid == nullptr) return quantize_rows(gemm, runs[0], quantize_along);
    float* tiles = room_for_left(gemm.out.rows, words);
    constexpr int64_t kShare = 16;  // Rows in a cache line.
    const int64_t shares = divide_up(gemm.out.rows, kShare);
    parallel_ranges(shares * std::ssize(runs), kShare * runs[0].count, [&](int64_t begin, int64_t end) HWY_ATTR {
      while (begin < end) {
        const Run& run = runs[begin / shares];
        const int64_t first = begin % shares * kShare;
        const int64_t taken = std::min({end - begin, shares - (begin % shares), kMostLines / kShare});
        float* corner = tiles + (first * words) + (run.word * kRows);
        quantize_across({gemm.left.at<float>(first, run.first), gemm.left.column_step, run.count},
                        std::min(taken * kShare, gemm.out.rows - first),
                        [corner, words](Vector two_tiles, int64_t k, int64_t row) HWY_ATTR {
                          const hn::Half<Floats> tile;
                          float* to = corner + (row * words) + (k * kRows);
                          hn::Store(hn::LowerHalf(tile, two_tiles), tile, to);
                          hn::Store(hn::UpperHalf(tile, two_tiles), tile, to + (kRows * words));
                        });
        begin += taken;
      }
    });
    return {tiles, words * int64_t{sizeof(float)}, true};
  }

  static void pack_right(const Gemm& gemm, Run run, int64_t first, int64_t columns,
                         Strips<RegisterTile::kStrip> strips) {
    if (gemm.right.column_step != 1) return quantize_columns(gemm, run, first, columns, strips, quantize_along);
    quantize_across({gemm.right.at<float>(run.first, first), gemm.right.row_step, run.count}, columns,
                    [strips](Vector words, int64_t k, int64_t column) HWY_ATTR { store(words, strips.at(k, column)); });
  }

 private:
  static constexpr int64_t kRows = RegisterTile::kRows;
  static constexpr int64_t kMostLines = RegisterTile::kBlockColumns;
  /// The sum of two elements fits int16, for Winograd's form. Rounding adds at most half the root of a pass's depth to
  /// the norm, which is 23, and the root of 2^31 is 46,340.
  static constexpr IntegerLimits kLimits = {.peak = 16383, .norm = 46300};

  /// One line, whose elements are contiguous.
  static HWY_FLATTEN void quantize_along(const float* line, int64_t count, float* words) {
    // Two chains of multiply-adds, each as wide on any processor.
    std::array<LaneSum, 2> squares{LaneSum(/*portable=*/true), LaneSum(/*portable=*/true)};
    Vector peak = splat(0);
    for (int64_t first = 0; first < count; first += 32) {
      HWY_UNROLL(8)
      for (int64_t at = 0; at < 32; at += kLanes) {
        const Vector values = words_along(line + first + at, count - first - at);
        squares[at / 16].add_product(values, values);
        peak = hn::Max(peak, hn::Abs(values));
      }
    }
    const Vector scale = quantization_scale(splat(squares[0].total() + squares[1].total()),
                                            hn::MaxOfLanes(Floats(), peak), count, kLimits);
    const Vector inverse = hn::Div(splat(1), scale);
    IntegerVector twice_term = hn::Zero(Integers());
    for_lanes(divide_up(count, 4) * 2, [&](int64_t k, auto lanes) HWY_ATTR {
      const auto half = [&](int64_t at) HWY_ATTR { return quantized(words_along(line + at, count - at), inverse); };
      __builtin_prefetch(line + count + (2 * k));
      const IntegerVector pairs =
          hn::BitCast(Integers(), hn::OrderedDemote2To(Shorts(), half(2 * k), half((2 * k) + kLanes)));
      twice_term = hn::Add(twice_term, dot_pairs(pairs, hn::Reverse2(Integers(), pairs)));
      store(as_words(pairs), words + kHeaderWords + k, lanes);
    });
    words[0] = hn::GetLane(scale);
    words[1] = std::bit_cast<float>(hn::ReduceSum(Integers(), twice_term) / 2);
  }

  /// Up to kMostLines that lie side by side. Calls `write(words, k, first line)` for each vector of them.
  template <typename Write>
  static HWY_INLINE void quantize_across(Across<float> factor, int64_t lines, const Write& write) {
    // Each pass sweeps this many rows of memory at once, as the prefetchers like.
    constexpr int64_t kSweep = 8;
    alignas(64) std::array<float, kMostLines> squares{};
    alignas(64) std::array<float, kMostLines> peaks{};
    for (int64_t k = 0; k < factor.depth; k += kSweep) {
      for_lanes(lines, [&, factor](int64_t at, auto count) HWY_ATTR {
        Vector sum = load(&squares[at]);
        Vector peak = load(&peaks[at]);
        HWY_UNROLL(8)
        for (int64_t i = k; i < k + kSweep; ++i) {
          __builtin_prefetch(factor.first + ((i + kSweep) * factor.step) + at, 0, 2);
          const Vector values = factor.words(i, at, count);
          sum = hn::MulAdd(values, values, sum);
          peak = hn::Max(peak, hn::Abs(values));
        }
        store(sum, &squares[at]);
        store(peak, &peaks[at]);
      });
    }
    alignas(64) std::array<float, kMostLines> inverses;
    alignas(64) std::array<float, kMostLines> terms{};
    for (int64_t at = 0; at < lines; at += kLanes) {
      const Vector scale = quantization_scale(load(&squares[at]), load(&peaks[at]), factor.depth, kLimits);
      write(scale, 0, at);
      store(hn::Div(splat(1), scale), &inverses[at]);
    }
    for (int64_t k = 0; k < factor.depth; k += kSweep) {
      for_lanes(lines, [&, factor](int64_t at, auto count) HWY_ATTR {
        const Vector inverse = load(&inverses[at]);
        const auto pair = [&](int64_t i) HWY_ATTR {
          const IntegerVector low = quantized(factor.words(i, at, count), inverse);
          const IntegerVector high = hn::ShiftLeft<16>(quantized(factor.words(i + 1, at, count), inverse));
          const IntegerVector both = hn::OrAnd(high, low, hn::Set(Integers(), 0xFFFF));
          write(as_words(both), kHeaderWords + (i / 2), at);
          return both;
        };
        IntegerVector term = dot_pairs(pair(k), pair(k + 2));
        if (k + 4 < factor.depth) term = hn::Add(term, dot_pairs(pair(k + 4), pair(k + 6)));
        store(as_words(hn::Add(as_integers(load(&terms[at])), term)), &terms[at]);
      });
    }
    for (int64_t at = 0; at < lines; at += kLanes) write(load(&terms[at]), 1, at);
  }
};

class Int16Tile : public RegisterTile {
 public:
  using Packer = Int16Packer;
  static constexpr int64_t kHeaderWords = Packer::kHeaderWords;
  static constexpr int64_t kStep = 2;
  static constexpr int64_t kStepElements = 4;

  explicit Int16Tile(GemmUnit unit) {
#if HWY_ARCH_X86_64 && HWY_MAX_BYTES >= 32
    if (unit == GemmUnit::int16_vnni) loop_ = run<GemmUnit::int16_vnni>;
#endif
    if (unit == GemmUnit::int16_winograd) loop_ = run<GemmUnit::int16_winograd>;
  }

  void multiply(const LeftTile& left, const float* strip, int64_t words, int64_t /*columns*/, OutputFetcher& fetcher,
                float* sums) const {
    loop_(left, strip, words, fetcher, sums);
  }

 private:
  using Sums = std::array<IntegerVector, 3 * kRows>;

  // With AVX2 the sums leave four registers, so some of the strip is read from memory for each row. A compiler would
  // load it once and spill the sums instead, hence the assembly.

  /// `sum` plus the products of a word of the left factor and those at `right`.
  template <GemmUnit kUnit>
  static HWY_INLINE IntegerVector add_products(IntegerVector sum, Vector left, const float* right, int64_t vector) {
#if HWY_ARCH_X86_64 && HWY_MAX_BYTES >= 32
    if constexpr (kUnit == GemmUnit::int16_vnni) {
      asm(LOCKSTEP_VNNI("vpdpwssd") " %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(load(right).raw));
      return sum;
    }
    Vector products;
    if (kLanes == 8 && vector == 2) {
      asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
          : "+v"(sum.raw), "=v"(products.raw)
          : "v"(left.raw), "m"(*reinterpret_cast<const Vector*>(right)));
    } else {
      asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
          : "+v"(sum.raw), "=v"(products.raw)
          : "v"(left.raw), "v"(load(right).raw));
    }
    return sum;
#else
    static_cast<void>(vector);
    return hn::Add(sum, dot_pairs(as_integers(left), as_integers(load(right))));
#endif
  }

  /// Winograd's inner product: (a + d)(b + c) is ac + bd, plus ab and cd, which the two lines' terms hold. It trades
  /// half of the multiplications for additions. Its sums may wrap, and are right again once the terms are taken off.
  static HWY_INLINE IntegerVector add_crossed(IntegerVector sum, Vector first, Vector second, const float* right) {
#if HWY_ARCH_X86_64 && HWY_MAX_BYTES >= 32
    Vector one;
    Vector other;
    asm("vpaddw %6, %3, %1; vpaddw %5, %4, %2; vpmaddwd %1, %2, %1; vpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(one.raw), "=&v"(other.raw)
        : "v"(first.raw), "v"(second.raw), "m"(*reinterpret_cast<const Vector*>(right)),
          "m"(*reinterpret_cast<const Vector*>(right + kStrip)));
    return sum;
#else
    const auto added = [](Vector a, Vector b) HWY_ATTR {
      return hn::BitCast(Integers(), hn::Add(hn::BitCast(Shorts(), a), hn::BitCast(Shorts(), b)));
    };
    return hn::Add(sum, dot_pairs(added(first, load(right + kStrip)), added(second, load(right))));
#endif
  }

  template <GemmUnit kUnit>
  static HWY_NOINLINE void run(const LeftTile& left, const float* strip, int64_t words, OutputFetcher& fetcher,
                               float* out) {
    constexpr bool kCrossed = kUnit == GemmUnit::int16_winograd;
    constexpr int64_t kAtOnce = kCrossed ? 2 : 1;
    const LeftWords lefts(left);
    const int64_t step = lefts.step();
    Sums sums;
    HWY_UNROLL(24)
    for (IntegerVector& sum : sums) sum = hn::Zero(Integers());
    const float* right = strip + (kHeaderWords * kStrip);
    for (int64_t at = kHeaderWords * step; at < words * step;) {
      fetcher.fetch_row();
      const int64_t end = fetcher.rows > 0 ? std::min(words * step, at + (kBetweenFetches * step)) : words * step;
      for (; at < end; at += kAtOnce * step, right += kAtOnce * kStrip) {
        HWY_UNROLL(8)
        for (int64_t row = 0; row < kRows; ++row) {
          const Vector word = lefts.at(row, at);
          const Vector next = kCrossed ? lefts.at(row, at + step) : word;
          HWY_UNROLL(3)
          for (int64_t i = 0; i < 3; ++i) {
            IntegerVector& sum = sums[(3 * row) + i];
            const float* column = right + (i * kLanes);
            sum = kCrossed ? add_crossed(sum, word, next, column) : add_products<kUnit>(sum, word, column, i);
          }
        }
      }
    }
    HWY_UNROLL(24)
    for (int64_t i = 0; i < 3 * kRows; ++i) {
      const float* header = strip + (i % 3 * kLanes);
      if (kCrossed)
        sums[i] = hn::Sub(hn::Sub(sums[i], as_integers(lefts.at(i / 3, step))), as_integers(load(header + kStrip)));
      store(hn::Mul(hn::Mul(hn::ConvertTo(Floats(), sums[i]), lefts.at(i / 3, 0)), load(header)), out + (i * kLanes));
    }
  }

  decltype(&run<GemmUnit::int16>) loop_ = run<GemmUnit::int16>;
};

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
