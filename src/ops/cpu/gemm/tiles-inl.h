// The GEMM's innermost loops in floating point. A tile is `kRows` by `kStrip` sums. After `kHeaderWords`, it takes its
// depth `kStep` words at a time, which hold `kStepElements`. Highway includes this once for each instruction set.
#if defined(LOCKSTEP_OPS_CPU_GEMM_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_GEMM_TILES_INL_H
#undef LOCKSTEP_OPS_CPU_GEMM_TILES_INL_H
#else
#define LOCKSTEP_OPS_CPU_GEMM_TILES_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "base/numbers.h"
#include "ops/cpu/gemm/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// Sums in vector registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
struct RegisterTile {
  static constexpr int64_t kRows = kLanes / 2;
  static constexpr int64_t kStrip = 3 * kLanes;
  /// A block of the right factor stays in the second-level cache.
  static constexpr int64_t kBlockWords = kLanes >= 16 ? 160 << 10 : 64 << 10;
  static constexpr int64_t kBlockColumns = 384;

  static LeftTile prepare(LeftTile left, int64_t /*depth*/) { return left; }

  template <typename Out, typename Count>
  static HWY_INLINE void write(Vector sums, Out* to, Count count) {
    store(sums, to, count);
  }

 protected:
  static constexpr int64_t kWordBytes = sizeof(float);
  static constexpr int64_t kBetweenFetches = 16;

  /// Reads a tile's words of the left factor, each into every lane.
  class LeftWords {
   public:
    HWY_INLINE explicit LeftWords(const LeftTile& left) : step_(kWordBytes * (left.row_bytes == 0 ? kRows : 1)) {
      const int64_t row_bytes = left.row_bytes == 0 ? kWordBytes : left.row_bytes;
      // A tile that overhangs the last row computes that row again.
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kRows; ++i) rows_[i] = left.data + (std::min(i, left.rows - 1) * row_bytes);
    }

    /// The bytes from one word of a row to the next.
    HWY_INLINE int64_t step() const { return step_; }

    HWY_INLINE Vector at(int64_t row, int64_t byte) const {
      float word = 0;
      std::memcpy(&word, rows_[row] + byte, sizeof word);
      return splat(word);
    }

   private:
    int64_t step_;
    std::array<const char*, kRows> rows_{};
  };
};

/// Each sum is one chain of multiply-adds along the depth.
template <typename T>
class VectorTile : public RegisterTile {
 public:
  using Packer = CopyingPacker<VectorTile, T>;
  static constexpr int64_t kHeaderWords = 0;
  static constexpr int64_t kStep = 1;
  static constexpr int64_t kStepElements = kInWord<T>;

  explicit VectorTile(GemmUnit /*unit*/) {}

  /// Packs `count` words from `k` of a transposed left factor. The tile from `row` lies at `tiles + row * words`.
  static void pack_left(Across<T> left, int64_t rows, int64_t k, int64_t count, float* tiles, int64_t words) {
    const hn::Half<Floats> tile;
    for_lanes(rows, [&](int64_t row, auto lanes) HWY_ATTR {
      for (int64_t i = k; i < k + count; ++i) {
        const Vector two_tiles = left.words(i, row, lanes);
        hn::Store(hn::LowerHalf(tile, two_tiles), tile, tiles + (row * words) + (i * kRows));
        hn::Store(hn::UpperHalf(tile, two_tiles), tile, tiles + ((row + kRows) * words) + (i * kRows));
      }
    });
  }

  void multiply(const LeftTile& left, const float* strip, int64_t words, int64_t columns, OutputFetcher& fetcher,
                float* sums) const {
    const auto loop = columns > 2 * kLanes ? run<3> : columns > kLanes ? run<2> : run<1>;
    loop(left, strip, words, fetcher, sums);
  }

 private:
  static HWY_INLINE Vector multiply_add(Vector left, Vector right, Vector sum) {
    if constexpr (kInWord<T> == 1) return hn::MulAdd(left, right, sum);
#if HWY_ARCH_X86 && HWY_MAX_BYTES == 64
    // Highway offers this instruction only on AMD's processors.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#endif
    return sum;
  }

  template <int64_t kVectors>
  static HWY_NOINLINE void run(const LeftTile& left, const float* strip, int64_t words, OutputFetcher& fetcher,
                               float* out) {
    const LeftWords lefts(left);
    const int64_t step = lefts.step();
    std::array<Vector, kRows * kVectors> sums;
    HWY_UNROLL(24)
    for (Vector& sum : sums) sum = splat(0);
    for (int64_t at = 0; at < words * step;) {
      fetcher.fetch_row();
      const int64_t end = fetcher.rows > 0 ? std::min(words * step, at + (kBetweenFetches * step)) : words * step;
      for (; at < end; at += step, strip += kStrip) {
        HWY_UNROLL(24)
        for (int64_t i = 0; i < kRows * kVectors; ++i)
          sums[i] = multiply_add(lefts.at(i / kVectors, at), load(strip + (i % kVectors * kLanes)), sums[i]);
      }
    }
    HWY_UNROLL(24)
    for (int64_t i = 0; i < kRows * kVectors; ++i)
      store(sums[i], out + (i / kVectors * kStrip) + (i % kVectors * kLanes));
  }
};

#if HWY_ARCH_X86_64 && HWY_MAX_BYTES == 64

/// Sums in four of AMX's registers, each 16 by 16. The other four hold the factors. A thread may use them while one of
/// these lives. The compiler's intrinsics do not tell it which memory they read, hence the assembly.
class AmxTile {
 public:
  using Packer = CopyingPacker<AmxTile, Bf16>;
  static constexpr int64_t kRows = 32;
  static constexpr int64_t kStrip = 32;
  static constexpr int64_t kHeaderWords = 0;
  static constexpr int64_t kStep = 16;
  static constexpr int64_t kStepElements = 2 * kStep;
  static constexpr int64_t kBlockWords = 192 << 10;
  static constexpr int64_t kBlockColumns = 1024;

  explicit AmxTile(GemmUnit /*unit*/) {
    struct alignas(64) {
      std::array<uint8_t, 16> palette{1};
      std::array<uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
      std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
    } const config;
    asm volatile("ldtilecfg %0" : : "m"(config));
  }
  ~AmxTile() { asm volatile("tilerelease"); }
  AmxTile(const AmxTile&) = delete;
  AmxTile& operator=(const AmxTile&) = delete;

  /// As VectorTile's, for one step. A packed tile is [steps, kRows, kStep].
  static void pack_left(Across<Bf16> left, int64_t rows, int64_t k, int64_t /*count*/, float* tiles, int64_t words) {
    for_lanes(rows, [&](int64_t row, auto lanes) HWY_ATTR {
      Square lines;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) lines[i] = left.words(k + i, row, lanes);
      transpose(lines);
      float* to = tiles + (row / kRows * kRows * words) + (k * kRows) + (row % kRows * kStep);
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kLanes; ++i) store(lines[i], to + (i * kStep));
    });
  }

  /// Packs rows of a row-major left factor, since a register can't load a part of its rows or of their words.
  static LeftTile prepare(LeftTile left, int64_t depth) {
    if (left.row_bytes == 0) return left;
    thread_local hwy::AlignedVector<float> room;
    const int64_t steps = divide_up(depth, 2 * kStep);
    float* tile = grown(room, steps * kRows * kStep);
    for (int64_t row = 0; row < left.rows; ++row) {
      const auto* from = reinterpret_cast<const Bf16*>(left.data + (row * left.row_bytes));
      for (int64_t step = 0; step < steps; ++step)
        store(words_along(from + (2 * step * kStep), depth - (2 * step * kStep)),
              tile + (((step * kRows) + row) * kStep));
    }
    return {reinterpret_cast<const char*>(tile), 0, left.rows};
  }

  void multiply(const LeftTile& left, const float* strip, int64_t words, int64_t /*columns*/, OutputFetcher& fetcher,
                float* sums) const {  // NOLINT(readability-non-const-parameter): the assembly writes them.
    constexpr int64_t kLeftBytes = kStep * sizeof(float);
    constexpr int64_t kRightBytes = kStrip * sizeof(float);
    asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
    const char* rows = left.data;
    for (int64_t k = 0; k < words; k += kStep, rows += kRows * kLeftBytes, strip += kStep * kStrip) {
      asm volatile(
          "tileloadd (%0,%1), %%tmm4; tileloaddt1 (%2,%3), %%tmm6; tdpbf16ps %%tmm6, %%tmm4, %%tmm0;"
          "tileloaddt1 64(%2,%3), %%tmm7; tdpbf16ps %%tmm7, %%tmm4, %%tmm1;"
          "tileloadd 1024(%0,%1), %%tmm5; tdpbf16ps %%tmm6, %%tmm5, %%tmm2; tdpbf16ps %%tmm7, %%tmm5, %%tmm3"
          :
          : "r"(rows), "r"(kLeftBytes), "r"(strip), "r"(kRightBytes)
          : "memory");
      for (int row = 0; row < 3; ++row) fetcher.fetch_row();
    }
    asm volatile(
        "tilestored %%tmm0, (%0,%1); tilestored %%tmm1, 64(%0,%1);"
        "tilestored %%tmm2, 2048(%0,%1); tilestored %%tmm3, 2112(%0,%1)"
        :
        : "r"(sums), "r"(kRightBytes)
        : "memory");
  }

  template <typename Count>
  static HWY_INLINE void write(Vector sums, float* to, Count count) {
    store(sums, to, count);
  }

  /// Every processor with AMX rounds to bf16 in one instruction.
  template <typename Count>
  static HWY_INLINE void write(Vector sums, Bf16* to, Count count) {
    const hn::Rebind<uint16_t, Floats> halves;
    auto rounded = hn::Undefined(halves);
    asm("vcvtneps2bf16 %1, %0" : "=v"(rounded.raw) : "v"(sums.raw));
    if constexpr (std::is_same_v<Count, Whole>) {
      hn::StoreU(rounded, halves, reinterpret_cast<uint16_t*>(to));
    } else {
      hn::StoreN(rounded, halves, reinterpret_cast<uint16_t*>(to), count);
    }
  }
};

#endif

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
