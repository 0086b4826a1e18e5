// Attention's small fp32 matrices, and their matmuls. Highway includes this once for each instruction set.
#if defined(LOCKSTEP_OPS_CPU_PANEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_PANEL_INL_H
#undef LOCKSTEP_OPS_CPU_PANEL_INL_H
#else
#define LOCKSTEP_OPS_CPU_PANEL_INL_H
#endif

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>

#include "ops/cpu/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// The rows of a matmul's tile: as many as keep its accumulators in registers.
constexpr int64_t kTileRows = kLanes >= 16 ? 8 : 4;
constexpr int64_t kQueryBlock = 32;

constexpr int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

/// An fp32 matrix padded to whole tiles and vectors, so that no matmul has a partial tile. The padding holds stale
/// values unless something clears it.
class Panel {
 public:
  void reshape(int64_t rows, int64_t columns) {
    stride_ = round_up(columns, kLanes);
    if (stride_ % 256 == 0) stride_ += kLanes;  // Rows a large power of two apart would share cache sets.
    size_ = round_up(rows, kTileRows) * stride_;
    if (std::ssize(values_) < size_) values_.resize(size_);
  }
  void clear() { std::fill_n(values_.begin(), size_, 0.0F); }
  float* row(int64_t index) { return values_.data() + (index * stride_); }
  int64_t stride() const { return stride_; }

 private:
  hwy::AlignedVector<float> values_;
  int64_t stride_ = 0;
  int64_t size_ = 0;
};

/// A panel from some row and column on, which are multiples of its tile's and its vector's size.
struct Part {
  Part(Panel& panel, int64_t row = 0, int64_t column = 0) : data(panel.row(row) + column), stride(panel.stride()) {}

  float* data;
  int64_t stride;
};

/// The left factor of a matmul. Its elements are read one at a time, so transposing it is free.
struct Left {
  const float* data;
  int64_t row_step;
  int64_t depth_step;
};

inline Left plain(Panel& panel) { return {panel.row(0), panel.stride(), 1}; }
inline Left transposed(Panel& panel) { return {panel.row(0), 1, panel.stride()}; }

template <int64_t kVectors>
HWY_INLINE void multiply_tile(Left left, const float* right, int64_t right_stride, int64_t depth, bool add, float* out,
                              int64_t out_stride) {
  std::array<Vector, kTileRows * kVectors> sums;
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kTileRows * kVectors; ++i) {
    sums[i] = add ? load(out + (i / kVectors * out_stride) + (i % kVectors * kLanes)) : splat(0);
  }
  for (int64_t k = 0; k < depth; ++k, left.data += left.depth_step, right += right_stride) {
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kTileRows * kVectors; ++i) {
      sums[i] =
          hn::MulAdd(splat(left.data[i / kVectors * left.row_step]), load(right + (i % kVectors * kLanes)), sums[i]);
    }
  }
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kTileRows * kVectors; ++i) {
    store(sums[i], out + (i / kVectors * out_stride) + (i % kVectors * kLanes));
  }
}

struct Extent {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// out = left × right, or out += that.
inline void multiply(Left left, Part right, Extent extent, Part out, bool add = false) {
  const auto strip = [&](int64_t column, auto vectors) HWY_ATTR {
    for (int64_t row = 0; row < extent.rows; row += kTileRows) {
      const Left tile = {left.data + (row * left.row_step), left.row_step, left.depth_step};
      multiply_tile<decltype(vectors)::value>(tile, right.data + column, right.stride, extent.depth, add,
                                              out.data + (row * out.stride) + column, out.stride);
    }
    return vectors * kLanes;
  };
  // Three vectors fill AVX2's registers, and hide more of a sum's latency than two. A lone one hides least.
  for (int64_t column = 0; column < extent.columns;) {
    const int64_t vectors = round_up(extent.columns - column, kLanes) / kLanes;
    column += vectors == 1 ? strip(column, std::integral_constant<int64_t, 1>())
              : vectors == 2 || vectors == 4 || kLanes >= 16
                  ? strip(column, std::integral_constant<int64_t, 2>())
                  : strip(column, std::integral_constant<int64_t, kLanes >= 16 ? 2 : 3>());
  }
}

/// Some consecutive queries of a sequence, and the run of its keys that any of them sees.
struct QueryBlock {
  int64_t first;  ///< The first query's row.
  int64_t queries;
  const int64_t* positions;  ///< [queries]
  int64_t first_key;         ///< A position, which column 0 of the block's weights stands for.
  int64_t keys;
};

/// Transposes in 4 × 4 blocks; both panels are padded to whole blocks.
inline void transpose(Panel& from, int64_t rows, int64_t columns, Panel& to) {
  const hn::Full128<float> four;
  to.reshape(columns, rows);
  const int64_t in_step = from.stride();
  const int64_t out_step = to.stride();
  for (int64_t row = 0; row < rows; row += 4) {
    const float* in = from.row(row);
    float* out = to.row(0) + row;
    for (int64_t column = 0; column < columns; column += 4, in += 4, out += 4 * out_step) {
      const auto line = [&](int64_t index) HWY_ATTR { return hn::Load(four, in + (index * in_step)); };
      const auto low_even = hn::InterleaveLower(four, line(0), line(2));
      const auto low_odd = hn::InterleaveLower(four, line(1), line(3));
      const auto high_even = hn::InterleaveUpper(four, line(0), line(2));
      const auto high_odd = hn::InterleaveUpper(four, line(1), line(3));
      const std::array lines = {
          hn::InterleaveLower(four, low_even, low_odd), hn::InterleaveUpper(four, low_even, low_odd),
          hn::InterleaveLower(four, high_even, high_odd), hn::InterleaveUpper(four, high_even, high_odd)};
      HWY_UNROLL(4)
      for (int64_t index = 0; index < 4; ++index) hn::Store(lines[index], four, out + (index * out_step));
    }
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
