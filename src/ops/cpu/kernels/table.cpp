// Reading and updating the rows of a table. Nearly every row is a cache miss, so each loop prefetches rows.
#include "ops/cpu/kernels/table.h"

#include <algorithm>
#include <cmath>

#include "ops/cpu/kernels/parallel.h"
#include "ops/cpu/kernels/sparse.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/kernels/table.cpp"
#include <hwy/foreach_target.h>

// Highway needs this after foreach_target.h.
#include "ops/cpu/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

constexpr int64_t kRowsAhead = 16;

void move_rows(PickedRows<const float> from, PickedRows<float> to, bool add, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) {
    prefetch_row(from[std::min(i + kRowsAhead, end - 1)], from.width);
    const float* in = from[i];
    float* out = to[i];
    for_lanes(from.width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector value = load(in + at, count);
      store(add ? hn::Add(load(out + at, count), value) : value, out + at, count);
    });
  }
}

HWY_INLINE void subtract_scaled(const float* gradient, float factor, float* values, int64_t width) {
  for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
    store(hn::NegMulAdd(load(gradient + at, count), splat(factor), load(values + at, count)), values + at, count);
  });
}

// Each rule takes its update by value: a copy can't alias the stores, so its fields stay in registers.
void sgd_range(RowUpdate update, int64_t first, int64_t end) {
  const int64_t width = update.width;
  for (int64_t i = first; i < end; ++i) {
    prefetch_row(update.values + (update.rows[std::min(i + kRowsAhead, end - 1)] * width), width);
    subtract_scaled(update.gradients + (i * width), update.rate * update.gradient_scale,
                    update.values + (update.rows[i] * width), width);
  }
}

void adagrad_range(RowUpdate update, int64_t first, int64_t end) {
  constexpr float kEpsilon = 1e-10F;
  const int64_t width = update.width;
  const float to_mean_square = update.gradient_scale * update.gradient_scale / static_cast<float>(width);
  for (int64_t i = first; i < end; ++i) {
    const int32_t coming = update.rows[std::min(i + kRowsAhead, end - 1)];
    prefetch_row(update.values + (coming * width), width);
    prefetch_row(update.state[0] + coming, 1);
    const float* gradient = update.gradients + (i * width);
    Vector squares = splat(0);
    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector slope = load(gradient + at, count);
      squares = hn::MulAdd(slope, slope, squares);
    });
    const float sum = update.state[0][update.rows[i]] += sum_lanes(squares) * to_mean_square;
    subtract_scaled(gradient, update.rate * update.gradient_scale / (std::sqrt(sum) + kEpsilon),
                    update.values + (update.rows[i] * width), width);
  }
}

void adam_range(RowUpdate update, int64_t first, int64_t end) {
  const int64_t width = update.width;
  for (int64_t i = first; i < end; ++i) {
    const int64_t coming = update.rows[std::min(i + (kRowsAhead / 2), end - 1)] * width;
    for (const float* matrix : {update.values, update.state[0], update.state[1]}) prefetch_row(matrix + coming, width);
    const float* gradient = update.gradients + (i * width);
    float* values = update.values + (update.rows[i] * width);
    float* firsts = update.state[0] + (update.rows[i] * width);
    float* seconds = update.state[1] + (update.rows[i] * width);
    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector slope = hn::Mul(load(gradient + at, count), splat(update.gradient_scale));
      Vector mean = load(firsts + at, count);
      Vector square = load(seconds + at, count);
      mean = hn::MulAdd(hn::Sub(slope, mean), splat(update.first_gain), mean);
      square = hn::MulAdd(hn::MulSub(slope, slope, square), splat(update.second_gain), square);
      const Vector direction = hn::Div(mean, hn::Add(hn::Sqrt(square), splat(update.adam_epsilon)));
      store(mean, firsts + at, count);
      store(square, seconds + at, count);
      store(hn::NegMulAdd(direction, splat(update.rate * update.adam_correction), load(values + at, count)),
            values + at, count);
    });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(move_rows);
HWY_EXPORT(sgd_range);
HWY_EXPORT(adagrad_range);
HWY_EXPORT(adam_range);

namespace {

void update_rows(const RowUpdate& update, void (*kernel)(RowUpdate, int64_t, int64_t)) {
  parallel_ranges(std::ssize(update.rows), update.width,
                  [&](int64_t first, int64_t end) { kernel(update, first, end); });
}

}  // namespace

void copy_rows(PickedRows<const float> from, PickedRows<float> to, int64_t count) {
  const auto kernel = HWY_DYNAMIC_POINTER(move_rows);
  parallel_ranges(count, from.width, [&](int64_t first, int64_t end) { kernel(from, to, false, first, end); });
}

void add_rows(PickedRows<const float> from, PickedRows<float> to, int64_t count) {
  const auto kernel = HWY_DYNAMIC_POINTER(move_rows);
  parallel_ranges(count, from.width, [&](int64_t first, int64_t end) { kernel(from, to, true, first, end); });
}

void fill_rows(std::span<float> values, int64_t width, int64_t first_row, float bound, Random random) {
  parallel_ranges(std::ssize(values) / width, width, [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) {
      const Random own = random(first_row + row);
      for (int64_t column = 0; column < width; ++column) {
        values[(row * width) + column] = static_cast<float>(static_cast<int32_t>(own.bits(column))) * 0x1p-31F * bound;
      }
    }
  });
}

void sgd_rows(const RowUpdate& update) { update_rows(update, HWY_DYNAMIC_POINTER(sgd_range)); }
void adagrad_rows(const RowUpdate& update) { update_rows(update, HWY_DYNAMIC_POINTER(adagrad_range)); }
void adam_rows(const RowUpdate& update) { update_rows(update, HWY_DYNAMIC_POINTER(adam_range)); }

}  // namespace lockstep::cpu
#endif
