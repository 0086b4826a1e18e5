// What the vector kernels share. Highway includes this once for each instruction set, hence the toggling guard.
#if defined(LOCKSTEP_OPS_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_OPS_CPU_LANES_INL_H
#undef LOCKSTEP_OPS_CPU_LANES_INL_H
#else
#define LOCKSTEP_OPS_CPU_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "ops/cpu/kernels/kernels.h"
#include "ops/dropout_hash.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Vector = hn::Vec<Floats>;
using Bf16 = hwy::bfloat16_t;

constexpr int64_t kLanes = hn::MaxLanes(Floats());

/// The lane count of a whole vector, as a type, so that the loop over whole vectors is compiled without masks.
using Whole = std::integral_constant<int64_t, kLanes>;

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE float sum_lanes(Vector vector) { return hn::ReduceSum(Floats(), vector); }

/// Loads `count` elements as fp32, and zeros in the lanes after them.
template <typename T, typename Count = Whole>
HWY_INLINE Vector load(const T* from, Count count = {}) {
  const hn::Rebind<T, Floats> stored;
  const auto vector = std::is_same_v<Count, Whole> ? hn::LoadU(stored, from) : hn::LoadN(stored, from, count);
  if constexpr (std::is_same_v<T, float>) {
    return vector;
  } else {
    return hn::PromoteTo(Floats(), vector);
  }
}

template <typename T, typename Count = Whole>
HWY_INLINE void store(Vector vector, T* to, Count count = {}) {
  const hn::Rebind<T, Floats> stored;
  hn::Vec<decltype(stored)> narrowed;
  if constexpr (std::is_same_v<T, float>) {
    narrowed = vector;
  } else {
    narrowed = hn::DemoteTo(stored, vector);
  }
  if constexpr (std::is_same_v<Count, Whole>) {
    hn::StoreU(narrowed, stored, to);
  } else {
    hn::StoreN(narrowed, stored, to, count);
  }
}

using Doubles = hn::Repartition<double, Floats>;

/// fp64 elements take two vectors. This is how many of `count` lie in the second.
HWY_INLINE size_t in_upper_half(int64_t count) { return count > kLanes / 2 ? count - (kLanes / 2) : 0; }

template <typename Count = Whole>
HWY_INLINE Vector load(const double* from, Count count = {}) {
  const Doubles wide;
  const hn::Half<Floats> half;
  constexpr bool kWhole = std::is_same_v<Count, Whole>;
  const auto lower = kWhole ? hn::LoadU(wide, from) : hn::LoadN(wide, from, count);
  const auto upper =
      kWhole ? hn::LoadU(wide, from + (kLanes / 2)) : hn::LoadN(wide, from + (kLanes / 2), in_upper_half(count));
  return hn::Combine(Floats(), hn::DemoteTo(half, upper), hn::DemoteTo(half, lower));
}

/// A sum of vectors, and then of its lanes. A portable one keeps AVX-512's sixteen lanes on AVX2 too, in two vectors
/// that take turns.
class LaneSum {
 public:
  HWY_INLINE explicit LaneSum(bool portable) : portable_(portable), next_(splat(0)), other_(splat(0)) {}

  HWY_INLINE void add(Vector values) { advance(hn::Add(next_, values)); }
  HWY_INLINE void add_product(Vector left, Vector right) { advance(hn::MulAdd(left, right, next_)); }

  HWY_INLINE float total() const {
    if (!portable_) return sum_lanes(next_);
    if constexpr (kLanes < 16) return sum_lanes(hn::Add(next_, other_));
    const hn::Half<Floats> half;
    return hn::ReduceSum(half, hn::Add(hn::LowerHalf(half, next_), hn::UpperHalf(half, next_)));
  }

 private:
  HWY_INLINE void advance(Vector sum) {
    next_ = kLanes < 16 && portable_ ? other_ : sum;
    other_ = sum;
  }

  bool portable_;
  Vector next_;
  Vector other_;
};

/// Vectors of terms, rounded to a Grid and added up exactly.
class GridSum {
 public:
  HWY_INLINE GridSum(const Grid& grid, Vector first)
      : grid_(grid),
        lower_(hn::PromoteLowerTo(Doubles(), on_grid(first))),
        upper_(hn::PromoteUpperTo(Doubles(), on_grid(first))) {}

  HWY_INLINE void add(Vector terms) {
    lower_ = hn::Add(lower_, hn::PromoteLowerTo(Doubles(), on_grid(terms)));
    upper_ = hn::Add(upper_, hn::PromoteUpperTo(Doubles(), on_grid(terms)));
  }

  template <typename Count>
  HWY_INLINE void add_to(double* sums, Count count) const {
    const Doubles wide;
    const auto factor = hn::Set(wide, grid_.to_value);
    double* rest = sums + (kLanes / 2);
    if constexpr (std::is_same_v<Count, Whole>) {
      hn::StoreU(hn::MulAdd(lower_, factor, hn::LoadU(wide, sums)), wide, sums);
      hn::StoreU(hn::MulAdd(upper_, factor, hn::LoadU(wide, rest)), wide, rest);
    } else {
      hn::StoreN(hn::MulAdd(lower_, factor, hn::LoadN(wide, sums, count)), wide, sums, count);
      hn::StoreN(hn::MulAdd(upper_, factor, hn::LoadN(wide, rest, in_upper_half(count))), wide, rest,
                 in_upper_half(count));
    }
  }

 private:
  HWY_INLINE Vector on_grid(Vector terms) const {
    return hn::Mul(hn::Round(hn::Mul(terms, splat(grid_.to_units))), splat(grid_.to_limit));
  }

  const Grid& grid_;
  hn::Vec<Doubles> lower_;
  hn::Vec<Doubles> upper_;
};

/// Calls `body(first, count)` for each vector of `size` elements.
template <typename Body>
HWY_INLINE void for_lanes(int64_t size, const Body& body) {
  int64_t first = 0;
  for (; first + kLanes <= size; first += kLanes) body(first, Whole());
  if (first < size) body(first, size - first);
}

/// e^x for x <= 0, to 2e-7. It is exactly 0 below -87, where the true value would be subnormal and slow.
HWY_INLINE Vector exp_of_negative(Vector x) {
  const Vector power = hn::Round(hn::Mul(x, splat(1.44269504F)));
  // ln 2 in two parts, the first of which multiplies exactly.
  const Vector rest = hn::MulAdd(power, splat(2.12194440e-4F), hn::NegMulAdd(power, splat(0.693359375F), x));
  Vector series = splat(1.0F / 720);
  series = hn::MulAdd(series, rest, splat(1.0F / 120));
  series = hn::MulAdd(series, rest, splat(1.0F / 24));
  series = hn::MulAdd(series, rest, splat(1.0F / 6));
  series = hn::MulAdd(series, rest, splat(0.5F));
  series = hn::MulAdd(series, rest, splat(1));
  series = hn::MulAdd(series, rest, splat(1));
  const hn::RebindToSigned<Floats> integers;
  const auto exponent = hn::ShiftLeft<23>(hn::Add(hn::ConvertInRangeTo(integers, power), hn::Set(integers, 127)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87)), hn::Mul(series, hn::BitCast(Floats(), exponent)));
}

/// One row's dropout mask: dropout_hash::draw, a vector at a time.
class DropoutMask {
 public:
  HWY_INLINE DropoutMask(const DropoutRows& dropout, int64_t row, uint32_t first_element = 0)
      : key_(dropout.rate > 0 ? dropout.key.bits(dropout.identities[row]) : 0),
        first_element_(first_element),
        threshold_(dropout_hash::threshold(dropout.rate)),
        gain_(1 / (1 - dropout.rate)) {}

  /// Drops from the vector that starts at `column`, and scales what stays.
  HWY_INLINE Vector apply(Vector values, int64_t column) const {
    if (threshold_ == 0) return values;
    const Words words;
    const uint32_t start =
        ((first_element_ + static_cast<uint32_t>(column)) * dropout_hash::kStride) + static_cast<uint32_t>(key_);
    auto x = hn::Add(hn::Mul(hn::Iota(words, 0), hn::Set(words, dropout_hash::kStride)), hn::Set(words, start));
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(words, dropout_hash::kFirstFactor));
    x = hn::Xor(x, hn::Set(words, static_cast<uint32_t>(key_ >> 32)));
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(words, dropout_hash::kSecondFactor));
    const auto dropped = hn::RebindMask(Floats(), hn::Lt(x, hn::Set(words, threshold_)));
    return hn::IfThenZeroElse(dropped, hn::Mul(values, splat(gain_)));
  }

 private:
  uint64_t key_;
  uint32_t first_element_;
  uint32_t threshold_;
  float gain_;
};

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
