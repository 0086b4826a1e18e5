// The optimizer's passes over memory.
#include <algorithm>
#include <numeric>
#include <vector>

#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/update_kernels.cpp"
#include <hwy/foreach_target.h>

// Highway needs this after foreach_target.h.
#include "ops/cpu/lanes-inl.h"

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

/// Updates `size` elements from `offset`. A null `gradient` is all zeros.
void adamw_elements(const AdamUpdate& shared, int64_t offset, int64_t size, float* gradient) {
  const AdamUpdate update = shared;  // A copy can't alias the stores, so its fields stay in registers.
  float* values = update.value + offset;
  float* firsts = update.first + offset;
  float* seconds = update.second + offset;
  Bf16* rounded = update.rounded != nullptr ? static_cast<Bf16*>(update.rounded) + offset : nullptr;
  for_lanes(size, [&](int64_t at, auto count) HWY_ATTR {
    Vector slope = splat(0);
    if (gradient != nullptr) {
      slope = hn::Mul(load(gradient + at, count), splat(update.gradient_scale));
      store(splat(0), gradient + at, count);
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
    if (rounded != nullptr) store(value, rounded + at, count);
  });
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(sum_of_squares);
HWY_EXPORT(adamw_elements);

double squared_norm(std::span<const float> values) {
  constexpr int64_t kBlock = 4096;  // Short enough for fp32 to sum well.
  const int64_t size = std::ssize(values);
  std::vector<float> sums((size + kBlock - 1) / kBlock);
  parallel_ranges(std::ssize(sums), kBlock, [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block) {
      const int64_t offset = block * kBlock;
      sums[block] = HWY_DYNAMIC_DISPATCH(sum_of_squares)(&values[offset], std::min(kBlock, size - offset));
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void adamw(const AdamUpdate& update) {
  const auto kernel = HWY_DYNAMIC_POINTER(adamw_elements);
  const int64_t columns = update.columns;
  parallel_ranges(update.rows, columns, [&](int64_t first, int64_t end) {
    if (!update.by_rows)
      return kernel(update, first * columns, (end - first) * columns, update.gradient + (first * columns));
    int64_t row = first;
    for (auto id = std::ranges::lower_bound(update.ids, first); id != update.ids.end() && *id < end; ++id) {
      kernel(update, row * columns, (*id - row) * columns, nullptr);
      kernel(update, *id * columns, columns, update.gradient + ((id - update.ids.begin()) * columns));
      row = *id + 1;
    }
    kernel(update, row * columns, (end - row) * columns, nullptr);
  });
}

}  // namespace lockstep::cpu
#endif
