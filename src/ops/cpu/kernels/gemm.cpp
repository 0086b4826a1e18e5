// GEMM with AVX-512. A row-major left factor is read in place, the output is prefetched while its tile is computed, and
// a thread that runs out of work steals rows from a slower one.
//
// Depth (the K dimension) is counted in words of 32 bits. A word is one fp32 element, or two bf16 elements that are
// consecutive along K, and is copied as a float.
#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <vector>

#include "base/numbers.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/kernels/gemm.cpp"
#include <hwy/foreach_target.h>

// Highway needs this after foreach_target.h.
#include "ops/cpu/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

#if HWY_ARCH_X86 && HWY_MAX_BYTES == 64
namespace {

/// A tile's sums fill 24 of the 32 registers. A strip is the columns of one tile.
constexpr int64_t kTileRows = 8;
constexpr int64_t kTileVectors = 3;
constexpr int64_t kStrip = kTileVectors * kLanes;
/// A tile's rows of the left factor stay in the first-level cache, and a block of the right one in the second.
constexpr int64_t kMostDepth = 1024;
constexpr int64_t kBlockWords = 160 << 10;
/// The rows that a thread claims at once.
constexpr int64_t kClaim = 2 * kTileRows;
/// The words of depth between prefetching one row of a tile's output and the next.
constexpr int64_t kBetweenFetches = 16;

float* grown(hwy::AlignedVector<float>& room, int64_t size) {
  if (std::ssize(room) < size) room.resize(size);
  return room.data();
}

/// Writes the first `columns` columns of `from` as whole vectors of a strip, with zeros for the rows that it lacks.
void transpose_square(const float* from, int64_t stride, int64_t rows, int64_t columns, float* to) {
  std::array<Vector, kLanes> lines;
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kLanes; ++i) lines[i] = i < rows ? load(from + (i * stride), columns) : splat(0);
  HWY_UNROLL(4)
  for (int round = 0; round < 4; ++round) {
    const std::array before = lines;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      lines[2 * i] = hn::InterleaveWholeLower(Floats(), before[i], before[i + (kLanes / 2)]);
      lines[(2 * i) + 1] = hn::InterleaveWholeUpper(Floats(), before[i], before[i + (kLanes / 2)]);
    }
  }
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < columns) store(lines[i], to + (i * kStrip));
  }
}

HWY_INLINE Vector multiply_add(float /*type*/, Vector left, Vector right, Vector sum) {
  return hn::MulAdd(left, right, sum);
}

#if HWY_NATIVE_DOT_BF16
HWY_INLINE Vector multiply_add(Bf16 /*type*/, Vector left, Vector right, Vector sum) {
  const hn::Repartition<Bf16, Floats> pairs;
  Vector unused = splat(0);
  return hn::ReorderWidenMulAccumulate(Floats(), hn::BitCast(pairs, left), hn::BitCast(pairs, right), sum, unused);
}
#endif

template <typename T>
constexpr int64_t kInWord = sizeof(float) / sizeof(T);

/// A GEMM whose factors are of type T, with a depth small enough for one strip to stay in cache.
template <typename T>
class Pass {
 public:
  explicit Pass(const Gemm& gemm) : gemm_(gemm), depth_(divide_up(gemm.depth, kInWord<T>)) {}

  void run() {
    if (gemm_.left.column_step != 1) pack_left();
    const int64_t threads = thread_count();
    const int64_t strips = divide_up(gemm_.out.columns, kStrip);
    const int64_t widest = std::min<int64_t>(8, kBlockWords / (depth_ * kStrip));
    const int64_t count = std::min(strips, divide_up(strips, widest * threads) * threads);
    std::vector<Block> blocks(count);
    for (int64_t i = 0; i < count; ++i) {
      blocks[i].first = strips * i / count * kStrip;
      blocks[i].end = std::min(gemm_.out.columns, strips * (i + 1) / count * kStrip);
    }
    std::atomic<int64_t> started = 0;
    parallel_items(threads, [&](int64_t thread) HWY_ATTR {
      for (int64_t i = 0; (i = started++) < count;) {
        blocks[i].strips = pack_right(blocks[i].first, blocks[i].end);
        blocks[i].strips.notify_all();
        multiply_block(blocks[i]);
      }
      // Steal rows. Once every block is started nobody packs again, so an unfinished block's packed strips stay valid.
      for (int64_t i = 0; i < count; ++i) multiply_block(blocks[(thread + i) % count]);
    });
  }

 private:
  /// Some columns of `out`. One thread packs them, and any may claim rows.
  struct alignas(HWY_ALIGNMENT) Block {
    int64_t first = 0;
    int64_t end = 0;
    std::atomic<const float*> strips = nullptr;
    std::atomic<int64_t> next_row = 0;
  };

  /// The words of a row or column that is contiguous along the depth.
  static const float* words(const T* elements) { return reinterpret_cast<const float*>(elements); }

  /// Word `k` of each of `count` adjacent rows or columns. `step` is their stride along the depth.
  template <typename Count>
  HWY_INLINE Vector words_across(const T* first, int64_t step, int64_t k, Count count) const {
    const Vector even = load(first + (k * kInWord<T> * step), count);
    if constexpr (kInWord<T> == 1) return even;
    const Vector low = hn::BitCast(Floats(), hn::ShiftRight<16>(hn::BitCast(Words(), even)));
    return (2 * k) + 1 < gemm_.depth ? hn::Or(low, load(first + (((2 * k) + 1) * step), count)) : low;
  }

  /// Packs a transposed left factor, so that each tile's part is contiguous.
  void pack_left() {
    thread_local hwy::AlignedVector<float> room;
    const Strided left = gemm_.left;
    const int64_t depth = depth_;
    float* tiles = packed_left_ = grown(room, (gemm_.out.rows + kLanes) * depth);
    constexpr int64_t kRun = 8;  // Words at a time, so that reads and writes both come in runs.
    parallel_ranges(depth, gemm_.out.rows, [&](int64_t begin, int64_t end) HWY_ATTR {
      const hn::Half<Floats> tile;
      for (int64_t first = begin; first < end; first += kRun) {
        for_lanes(gemm_.out.rows, [&](int64_t row, auto count) HWY_ATTR {
          for (int64_t k = first; k < std::min(end, first + kRun); ++k) {
            const Vector two_tiles = words_across(left.at<T>(row, 0), left.column_step, k, count);
            hn::Store(hn::LowerHalf(tile, two_tiles), tile, tiles + (row * depth) + (k * kTileRows));
            hn::Store(hn::UpperHalf(tile, two_tiles), tile, tiles + ((row + kTileRows) * depth) + (k * kTileRows));
          }
        });
      }
    });
  }

  /// Packs columns [first, end) of the right factor, strip by strip.
  const float* pack_right(int64_t first, int64_t end) const {
    thread_local hwy::AlignedVector<float> room;
    const Strided right = gemm_.right;
    const int64_t depth = depth_;
    float* strips = grown(room, (end - first + kStrip) * depth);
    const auto place = [&](int64_t k, int64_t column) {
      return strips + ((column - first) / kStrip * kStrip * depth) + (k * kStrip) + (column % kStrip);
    };
    if (right.column_step == 1) {
      constexpr int64_t kAhead = 8;
      for (int64_t k = 0; k < depth; ++k) {
        for_lanes(end - first, [&](int64_t at, auto count) HWY_ATTR {
          for (int64_t i = 0; i < kInWord<T>; ++i)
            hwy::Prefetch(right.at<T>(std::min(((k + kAhead) * kInWord<T>)+i, gemm_.depth - 1), first + at));
          store(words_across(right.at<T>(0, first + at), right.row_step, k, count), place(k, first + at));
        });
      }
      return strips;
    }
    for (int64_t column = first; column < end; column += kLanes) {
      for (int64_t k = 0; k < depth; k += kLanes) {
        transpose_square(words(right.at<T>(0, column)) + k, right.column_step / kInWord<T>, end - column,
                         std::min(kLanes, depth - k), place(k, column));
      }
    }
    return strips;
  }

  void multiply_block(Block& block) const {
    constexpr std::array kTiles = {&Pass::multiply_tile<1>, &Pass::multiply_tile<2>, &Pass::multiply_tile<3>};
    block.strips.wait(nullptr);
    const float* strips = block.strips;
    const int64_t first = block.first;
    const int64_t end = block.end;
    const int64_t rows = gemm_.out.rows;
    for (int64_t claimed = 0; (claimed = block.next_row.fetch_add(kClaim)) < rows;) {
      for (int64_t row = claimed; row < std::min(rows, claimed + kClaim); row += kTileRows) {
        for (int64_t column = first; column < end; column += kStrip) {
          const auto tile = kTiles[std::min(kTileVectors, divide_up(end - column, kLanes)) - 1];
          (this->*tile)(row, column, strips + ((column - first) * depth_));
        }
      }
    }
  }

  template <int64_t kVectors>
  void multiply_tile(int64_t row, int64_t column, const float* strip) const {
    const Matrix out = gemm_.out;
    const int64_t rows = std::min(kTileRows, out.rows - row);
    const int64_t step = packed_left_ != nullptr ? kTileRows : 1;
    // A tile that overhangs the last row computes that row again, and stores it once.
    std::array<const float*, kTileRows> lefts{};
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kTileRows; ++i) {
      const int64_t within = std::min(i, rows - 1);
      lefts[i] = step == 1 ? words(gemm_.left.at<T>(row + within, 0)) : packed_left_ + (row * depth_) + within;
    }

    std::array<Vector, kTileRows * kVectors> sums;
    HWY_UNROLL(24)
    for (Vector& sum : sums) sum = splat(0);
    // The rows of `out` are prefetched one at a time, since many cache misses at once would stall the multiply-adds.
    const int64_t size = out.bf16 ? 2 : 4;
    const char* fetched = static_cast<const char*>(out.data) + (((row * out.stride) + column) * size);
    for (int64_t part = 1, at = 0; part <= rows; ++part, fetched += out.stride * size) {
      for (int64_t i = 0; i < kVectors; ++i) hwy::Prefetch(fetched + (i * kLanes * size));
      const int64_t end = (part < rows ? std::min(depth_, part * kBetweenFetches) : depth_) * step;
      for (; at < end; at += step, strip += kStrip) {
        HWY_UNROLL(24)
        for (int64_t i = 0; i < kTileRows * kVectors; ++i) {
          float word = 0;
          std::memcpy(&word, lefts[i / kVectors] + at, sizeof word);
          sums[i] = multiply_add(T(), splat(word), load(strip + (i % kVectors * kLanes)), sums[i]);
        }
      }
    }

    const float* bias = gemm_.bias;
    const bool add = gemm_.add;
    const auto write = [&](auto* corner) HWY_ATTR {
      HWY_UNROLL(24)
      for (int64_t i = 0; i < kTileRows * kVectors; ++i) {
        if (i / kVectors >= rows) break;
        const int64_t at = column + (i % kVectors * kLanes);
        const int64_t count = std::min(kLanes, out.columns - at);
        auto* to = corner + (i / kVectors * out.stride) + at;
        const Vector start = add ? load(to, count) : bias != nullptr ? load(bias + at, count) : splat(0);
        store(hn::Add(start, sums[i]), to, count);
      }
    };
    if (out.bf16) {
      write(out.row<T>(row));
    } else {
      write(out.row<float>(row));
    }
  }

  Gemm gemm_;
  int64_t depth_;
  float* packed_left_ = nullptr;
};

template <typename T>
bool try_passes(const Gemm& whole) {
  // A factor that is contiguous along the depth is read in place, so its depth and stride must be whole words.
  const auto in_words = [&](int64_t step) { return whole.depth % kInWord<T> == 0 && step % kInWord<T> == 0; };
  if (whole.left.column_step == 1 && !in_words(whole.left.row_step)) return false;
  if (whole.right.column_step != 1 && !in_words(whole.right.column_step)) return false;
  const int64_t depth = divide_up(whole.depth, kInWord<T>);
  // Sums that are kept in bf16 must be rounded only once.
  if (whole.out.bf16 && (whole.add || depth * kStrip > kBlockWords)) return false;
  const int64_t passes = whole.out.bf16 ? 1 : divide_up(depth, kMostDepth);
  for (int64_t pass = 0; pass < passes; ++pass) {
    const int64_t first = depth * pass / passes * kInWord<T>;
    Gemm part = whole;
    part.left.data = whole.left.at<T>(0, first);
    part.right.data = whole.right.at<T>(first, 0);
    part.depth = std::min(whole.depth, depth * (pass + 1) / passes * kInWord<T>) - first;
    part.add = whole.add || pass > 0;
    Pass<T>(part).run();
  }
  return true;
}

}  // namespace

bool try_gemm(const Gemm& gemm) {
  const int64_t strips = gemm.out.columns / kStrip;
  const int64_t shares = strips * divide_up(gemm.out.rows, 16 * kClaim);
  if (gemm.depth == 0 || strips < 2 || shares < thread_count()) return false;
#if HWY_NATIVE_DOT_BF16
  if (gemm.bf16) return try_passes<Bf16>(gemm);
#endif
  return !gemm.bf16 && try_passes<float>(gemm);
}

#else

bool try_gemm(const Gemm& /*gemm*/) { return false; }

#endif

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(try_gemm);

bool multiply_with_avx512(const Gemm& gemm) { return HWY_DYNAMIC_DISPATCH(try_gemm)(gemm); }

}  // namespace lockstep::cpu
#endif
