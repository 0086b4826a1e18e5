// A weight's gradient from bf16 activations. oneDNN transposes one factor and waits on the sums, which come from main
// memory, and so runs this product a quarter slower than the other two. Here both factors are only interleaved, and the
// sums are fetched while their tile is computed.
#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/gradient_kernels.cpp"
#include <hwy/foreach_target.h>

// Highway needs this after foreach_target.h.
#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

#if HWY_NATIVE_DOT_BF16 && HWY_MAX_BYTES == 64

/// A tile's sums fill 24 of the 32 registers.
constexpr int64_t kTileRows = 8;
constexpr int64_t kTileVectors = 3;
/// So many rows of a tile's right factor stay in the second-level cache, and so many columns of the left one.
constexpr int64_t kMostDepth = 1024;
constexpr int64_t kLeftPanels = 12;

/// A bf16 matrix in panels of one vector's width. A word holds a column's elements of two consecutive rows.
struct Panels {
  uint32_t* words;
  int64_t pairs;

  /// The extra vector keeps panels from sharing cache sets.
  int64_t stride() const { return (pairs | 1) * kLanes; }
  uint32_t* panel(int64_t index) const { return words + (index * stride()); }
};

template <typename Count>
HWY_INLINE auto widened(Matrix from, int64_t row, int64_t column, Count count) {
  const hn::Rebind<uint16_t, Words> halves;
  const uint16_t* at = from.row<uint16_t>(row) + column;
  return hn::PromoteTo(Words(), std::is_same_v<Count, Whole> ? hn::LoadU(halves, at) : hn::LoadN(halves, at, count));
}

void interleave(Matrix from, Panels to, int64_t first_pair, int64_t end_pair) {
  constexpr int64_t kRun = 4;  // Pairs at a time, so that reads and writes both come in runs.
  for (int64_t first = first_pair; first < end_pair; first += kRun) {
    const int64_t end = std::min(first + kRun, end_pair);
    for_lanes(from.columns, [&](int64_t column, auto count) HWY_ATTR {
      uint32_t* panel = to.panel(column / kLanes);
      for (int64_t pair = first; pair < end; ++pair) {
        auto words = widened(from, 2 * pair, column, count);
        if ((2 * pair) + 1 < from.rows)
          words = hn::Or(words, hn::ShiftLeft<16>(widened(from, (2 * pair) + 1, column, count)));
        hn::Store(words, Words(), panel + (pair * kLanes));
      }
    });
  }
}

/// Adds to the tile of `sums` at (row, column).
template <int64_t kVectors>
void add_tile(Panels left, Panels right, Matrix sums, int64_t row, int64_t column) {
  const hn::Repartition<Bf16, Floats> pairs;
  const int64_t rows = std::min(kTileRows, sums.rows - row);
  float* corner = sums.row<float>(row) + column;
  for (int64_t i = 0; i < rows * kVectors; ++i)
    hwy::Prefetch(corner + (i / kVectors * sums.stride) + (i % kVectors * kLanes));

  std::array<Vector, kTileRows * kVectors> tile;
  HWY_UNROLL(24)
  for (Vector& sum : tile) sum = splat(0);
  Vector unused = splat(0);
  const uint32_t* lefts = left.panel(row / kLanes) + (row % kLanes);
  const uint32_t* rights = right.panel(column / kLanes);
  for (int64_t at = 0; at < left.pairs * kLanes; at += kLanes) {
    HWY_UNROLL(24)
    for (int64_t i = 0; i < kTileRows * kVectors; ++i) {
      const auto one = hn::Set(Words(), lefts[at + (i / kVectors)]);
      const auto many = hn::Load(Words(), rights + at + (i % kVectors * right.stride()));
      tile[i] =
          hn::ReorderWidenMulAccumulate(Floats(), hn::BitCast(pairs, one), hn::BitCast(pairs, many), tile[i], unused);
    }
  }
  HWY_UNROLL(24)
  for (int64_t i = 0; i < kTileRows * kVectors; ++i) {
    if (i / kVectors >= rows) break;
    float* sum = corner + (i / kVectors * sums.stride) + (i % kVectors * kLanes);
    const int64_t count = std::min(kLanes, sums.columns - column - (i % kVectors * kLanes));
    store(hn::Add(load(sum, count), tile[i]), sum, count);
  }
}

/// One tile's width of `sums`, from `first` to `end` of its rows.
void add_strip(Panels left, Panels right, Matrix sums, int64_t first, int64_t end, int64_t column) {
  constexpr std::array kTiles = {add_tile<1>, add_tile<2>, add_tile<kTileVectors>};
  const auto add = kTiles[std::min(kTileVectors, divide_up(sums.columns - column, kLanes)) - 1];
  for (int64_t row = first; row < end; row += kTileRows) add(left, right, sums, row, column);
}

void add_in_one_pass(Matrix gradient, Matrix input, Matrix sums) {
  thread_local hwy::AlignedVector<uint32_t> room;
  Panels left = {nullptr, divide_up(input.rows, 2)};
  const int64_t left_panels = divide_up(gradient.columns, kLanes);
  const int64_t words = (left_panels + divide_up(input.columns, kLanes)) * left.stride();
  if (std::ssize(room) < words) room.resize(words);
  left.words = room.data();
  const Panels right = {left.panel(left_panels), left.pairs};
  parallel_ranges(left.pairs, gradient.columns + input.columns, [&](int64_t first, int64_t end) HWY_ATTR {
    interleave(gradient, left, first, end);
    interleave(input, right, first, end);
  });

  constexpr int64_t kBlockRows = kLeftPanels * kLanes;
  const int64_t strips = divide_up(sums.columns, kTileVectors * kLanes);
  parallel_items(divide_up(sums.rows, kBlockRows) * strips, [&](int64_t item) HWY_ATTR {
    const int64_t first = item / strips * kBlockRows;
    add_strip(left, right, sums, first, std::min(first + kBlockRows, sums.rows), item % strips * kTileVectors * kLanes);
  });
}

bool try_weight_gradient(Matrix gradient, Matrix input, Matrix sums) {
  const int64_t rows = input.rows;
  const int64_t passes = divide_up(rows, kMostDepth);
  for (int64_t pass = 0; pass < passes; ++pass) {
    const auto part = [&](Matrix whole) {
      const int64_t first = rows * pass / passes;
      return Matrix{whole.row<Bf16>(first), (rows * (pass + 1) / passes) - first, whole.columns, whole.stride, true};
    };
    add_in_one_pass(part(gradient), part(input), sums);
  }
  return true;
}

#else

bool try_weight_gradient(Matrix /*gradient*/, Matrix /*input*/, Matrix /*sums*/) { return false; }

#endif

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(try_weight_gradient);

bool add_weight_gradient(Matrix gradient, Matrix input, Matrix sums) {
  return input.bf16 && HWY_DYNAMIC_DISPATCH(try_weight_gradient)(gradient, input, sums);
}

}  // namespace lockstep::cpu
#endif
