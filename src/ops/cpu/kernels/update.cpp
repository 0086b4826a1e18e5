// The optimizer's passes over memory.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/numbers.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/kernels/update.cpp"
#include <hwy/foreach_target.h>

// Highway needs this after foreach_target.h.
#include "ops/cpu/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

float sum_of_squares(const float* values, int64_t size) {
  Vector sum = splat(0);
  for_lanes(size, [&](int64_t at, auto count) HWY_ATTR {
    const Vector value = load(values + at, count);
    sum = hn::MulAdd(value, value, sum);
  });
  return sum_lanes(sum);
}

/// The moment of a rare word's row decays for thousands of steps, and would turn subnormal, which is slow. Long before
/// that it is too small to move a weight.
HWY_INLINE Vector flush_tiny(Vector moment) {
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(moment), splat(1e-35F)), moment);
}

template <typename Gradient>
void update_elements(const AdamUpdate& shared, int64_t offset, int64_t size, Gradient* gradient) {
  const AdamUpdate update = shared;  // A copy can't alias the stores, so its fields stay in registers.
  float* values = update.value + offset;
  float* firsts = update.first + offset;
  float* seconds = update.second + offset;
  Bf16* bf16_copy = update.bf16_copy != nullptr ? static_cast<Bf16*>(update.bf16_copy) + offset : nullptr;
  for_lanes(size, [&](int64_t at, auto count) HWY_ATTR {
    Vector slope = splat(0);
    if (gradient != nullptr) {
      slope = hn::Mul(load(gradient + at, count), splat(update.gradient_scale));
      std::memset(gradient + at, 0, count * sizeof(Gradient));
    }
    Vector first = load(firsts + at, count);
    Vector second = load(seconds + at, count);
    first = flush_tiny(hn::MulAdd(hn::Sub(slope, first), splat(update.first_gain), first));
    second = flush_tiny(hn::MulAdd(hn::MulSub(slope, slope, second), splat(update.second_gain), second));
    const Vector root = hn::MulAdd(hn::Sqrt(second), splat(update.root_scale), splat(update.epsilon));
    const Vector shrunk = hn::Mul(load(values + at, count), splat(update.shrink));
    const Vector value = hn::NegMulAdd(splat(update.step_size), hn::Div(first, root), shrunk);
    store(first, firsts + at, count);
    store(second, seconds + at, count);
    store(value, values + at, count);
    if (bf16_copy != nullptr) store(value, bf16_copy + at, count);
  });
}

/// Updates `size` elements from `offset`, by the gradient's from `source`. A negative `source` stands for zeros.
void adamw_elements(const AdamUpdate& update, int64_t offset, int64_t size, int64_t source) {
  if (source < 0) return update_elements<float>(update, offset, size, nullptr);
  if (update.fp64_gradient)
    return update_elements(update, offset, size, static_cast<double*>(update.gradient) + source);
  update_elements(update, offset, size, static_cast<float*>(update.gradient) + source);
}

void add_scaled_elements(float* values, const float* others, int64_t size, float factor, bool towards) {
  for_lanes(size, [&](int64_t at, auto count) HWY_ATTR {
    const Vector value = load(values + at, count);
    const Vector other = load(others + at, count);
    store(hn::MulAdd(towards ? hn::Sub(other, value) : other, splat(factor), value), values + at, count);
  });
}

/// All that AdamW does to elements with no gradient and no moments.
void decay_elements(const AdamUpdate& update, int64_t offset, int64_t size) {
  float* values = update.value + offset;
  Bf16* bf16_copy = update.bf16_copy != nullptr ? static_cast<Bf16*>(update.bf16_copy) + offset : nullptr;
  const Vector shrink = splat(update.shrink);
  for_lanes(size, [&](int64_t at, auto count) HWY_ATTR {
    const Vector value = hn::Mul(load(values + at, count), shrink);
    store(value, values + at, count);
    if (bf16_copy != nullptr) store(value, bf16_copy + at, count);
  });
}

/// Several vectors at a time, since each one's products wait for each other.
void multiply_elements(float* values, int64_t size, std::span<const float> factors) {
  constexpr int64_t kVectors = 8;
  int64_t first = 0;
  for (; first + (kVectors * kLanes) <= size; first += kVectors * kLanes) {
    std::array<Vector, kVectors> products;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kVectors; ++i) products[i] = load(values + first + (i * kLanes));
    for (const float factor : factors) {
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kVectors; ++i) products[i] = hn::Mul(products[i], splat(factor));
    }
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kVectors; ++i) store(products[i], values + first + (i * kLanes));
  }
  for_lanes(size - first, [&](int64_t at, auto count) HWY_ATTR {
    Vector product = load(values + first + at, count);
    for (const float factor : factors) product = hn::Mul(product, splat(factor));
    store(product, values + first + at, count);
  });
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(sum_of_squares);
HWY_EXPORT(adamw_elements);
HWY_EXPORT(decay_elements);
HWY_EXPORT(add_scaled_elements);
HWY_EXPORT(multiply_elements);

void multiply_in_turn(std::span<float> values, std::span<const float> factors) {
  HWY_DYNAMIC_DISPATCH(multiply_elements)(values.data(), std::ssize(values), factors);
}

void add_scaled(std::span<float> values, const float* others, float factor, bool towards) {
  parallel_ranges(std::ssize(values), 1, [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(add_scaled_elements)(values.data() + first, others + first, end - first, factor, towards);
  });
}

double squared_norm(std::span<const float> values) {
  constexpr int64_t kBlock = 4096;  // Short enough for fp32 to sum well.
  const int64_t size = std::ssize(values);
  std::vector<float> sums(divide_up(size, kBlock));
  parallel_ranges(std::ssize(sums), kBlock, [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block) {
      const int64_t offset = block * kBlock;
      sums[block] = HWY_DYNAMIC_DISPATCH(sum_of_squares)(&values[offset], std::min(kBlock, size - offset));
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

namespace {

void adamw_rows(const AdamUpdate& update, int64_t first, int64_t end) {
  const int64_t width = update.size / std::ssize(update.touched);
  auto id = std::ranges::lower_bound(update.ids, first);
  for (int64_t row = first; row < end; ++row) {
    if (update.touched[row]) {
      const bool has_gradient = id != update.ids.end() && *id == row;
      const int64_t source = has_gradient ? (id++ - update.ids.begin()) * width : -1;
      HWY_DYNAMIC_DISPATCH(adamw_elements)(update, row * width, width, source);
    } else if (update.shrink != 1 && !update.skips_untouched) {
      HWY_DYNAMIC_DISPATCH(decay_elements)(update, row * width, width);
    }
  }
}

}  // namespace

void adamw(const AdamUpdate& update) {
  if (update.touched.empty()) {
    // Long runs suit the prefetchers, and short ones give every thread some of a small matrix.
    const int64_t size = 1024 * std::clamp<int64_t>(update.size / (1024 * thread_count()), 2, 16);
    parallel_items(divide_up(update.size, size), [&](int64_t run) {
      const int64_t first = run * size;
      HWY_DYNAMIC_DISPATCH(adamw_elements)(update, first, std::min(size, update.size - first), first);
    });
    return;
  }
  // Common words have low ids, so equal ranges of rows would be unequal work.
  constexpr int64_t kRows = 256;
  const int64_t rows = std::ssize(update.touched);
  parallel_items(divide_up(rows, kRows),
                 [&](int64_t block) { adamw_rows(update, block * kRows, std::min(rows, (block + 1) * kRows)); });
}

}  // namespace lockstep::cpu
#endif
