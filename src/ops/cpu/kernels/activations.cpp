// Activation functions: after a bias, alone, and gated.
#include <type_traits>

#include "ops/cpu/kernels/dispatch.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/kernels/activations.cpp"
#include <hwy/foreach_target.h>

// Highway needs this after foreach_target.h.
#include "ops/cpu/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

/// A function's value and its derivative.
struct Curve {
  Vector value;
  Vector slope;
};

HWY_INLINE Curve gelu(Vector z) {
  // The normal tail by Abramowitz and Stegun 7.1.26, good to 1e-7. It shares its exponential with the density.
  const Vector bell = exp_of_negative(hn::Mul(hn::Mul(z, z), splat(-0.5F)));
  const Vector t = hn::Div(splat(1), hn::MulAdd(hn::Abs(z), splat(0.2316419F), splat(1)));
  Vector series = splat(0.5307027145F);
  series = hn::MulAdd(series, t, splat(-0.7265760135F));
  series = hn::MulAdd(series, t, splat(0.7107068705F));
  series = hn::MulAdd(series, t, splat(-0.142248368F));
  series = hn::MulAdd(series, t, splat(0.127414796F));
  const Vector tail = hn::Mul(hn::Mul(series, t), bell);
  const Vector below = hn::IfNegativeThenElse(z, tail, hn::Sub(splat(1), tail));
  return {hn::Mul(z, below), hn::MulAdd(hn::Mul(z, bell), splat(0.39894228F), below)};
}

HWY_INLINE Curve sigmoid(Vector u) {
  const Vector small = exp_of_negative(hn::Neg(hn::Abs(u)));
  const Vector high = hn::Div(splat(1), hn::Add(small, splat(1)));
  const Vector low = hn::Mul(small, high);
  return {hn::IfNegativeThenElse(u, low, high), hn::Mul(low, high)};
}

/// GELU's tanh form is z sigmoid(u), where u is a cubic in z.
HWY_INLINE Curve tanh_gelu(Vector z) {
  constexpr float kLinear = 1.5957691216F;
  constexpr float kCubic = 0.044715F * kLinear;
  const Vector square = hn::Mul(z, z);
  const Curve gate = sigmoid(hn::Mul(z, hn::MulAdd(square, splat(kCubic), splat(kLinear))));
  const Vector steepness = hn::Mul(z, hn::MulAdd(square, splat(3 * kCubic), splat(kLinear)));
  return {hn::Mul(z, gate.value), hn::MulAdd(gate.slope, steepness, gate.value)};
}

HWY_INLINE Curve curve_of(Activation function, Vector z) {
  if (function == Activation::gelu) return gelu(z);
  if (function == Activation::gelu_tanh) return tanh_gelu(z);
  if (function == Activation::relu)
    return {hn::IfThenZeroElse(hn::Le(z, splat(0)), z), hn::IfThenZeroElse(hn::Le(z, splat(0)), splat(1))};
  const Curve gate = sigmoid(function == Activation::silu ? z : hn::Add(z, z));
  if (function == Activation::silu) return {hn::Mul(z, gate.value), hn::MulAdd(gate.slope, z, gate.value)};
  return {hn::MulSub(gate.value, splat(2), splat(1)), hn::Mul(gate.slope, splat(4))};
}

template <typename T>
void bias_gelu_rows(Matrix x, const float* bias, Gelu form, Matrix output, bool keep_slope, int64_t first,
                    int64_t end) {
  const auto run = [&](auto is_exact) HWY_ATTR {
    for (int64_t row = first; row < end; ++row) {
      T* in = x.row<T>(row);
      T* out = output.row<T>(row);
      for_lanes(x.columns, [&](int64_t at, auto count) HWY_ATTR {
        const Vector z = hn::Add(load(in + at, count), load(bias + at, count));
        const Curve curve = is_exact ? gelu(z) : tanh_gelu(z);
        store(curve.value, out + at, count);
        if (keep_slope) store(curve.slope, in + at, count);
      });
    }
  };
  form == Gelu::exact ? run(std::true_type()) : run(std::false_type());
}

template <typename T>
void activation_rows(Matrix x, Activation function, Matrix output, int64_t first, int64_t end) {
  const int64_t width = output.columns;
  const bool gated = x.columns > width;
  for (int64_t row = first; row < end; ++row) {
    const T* in = x.row<T>(row);
    T* out = output.row<T>(row);
    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector value = curve_of(function, load(in + at, count)).value;
      store(gated ? hn::Mul(value, load(in + width + at, count)) : value, out + at, count);
    });
  }
}

template <typename T>
void activation_backward_rows(Matrix x, Activation function, Matrix gradient, Matrix x_gradient, int64_t first,
                              int64_t end) {
  const int64_t width = gradient.columns;
  const bool gated = x.columns > width;
  for (int64_t row = first; row < end; ++row) {
    const T* in = x.row<T>(row);
    const T* upstream = gradient.row<T>(row);
    T* out = x_gradient.row<T>(row);
    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Curve curve = curve_of(function, load(in + at, count));
      const Vector given = load(upstream + at, count);
      store(hn::Mul(curve.slope, gated ? hn::Mul(given, load(in + width + at, count)) : given), out + at, count);
      if (gated) store(hn::Mul(curve.value, given), out + width + at, count);
    });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

void bias_gelu(Matrix x, const float* bias, Gelu form, Matrix output, bool keep_slope) {
  LOCKSTEP_CHOOSE_KERNEL(bias_gelu_rows, x);
  parallel_ranges(x.rows, x.columns,
                  [&](int64_t first, int64_t end) { kernel(x, bias, form, output, keep_slope, first, end); });
}

void activation(Matrix x, Activation function, Matrix output) {
  LOCKSTEP_CHOOSE_KERNEL(activation_rows, x);
  parallel_ranges(x.rows, x.columns, [&](int64_t first, int64_t end) { kernel(x, function, output, first, end); });
}

void activation_backward(Matrix x, Activation function, Matrix gradient, Matrix x_gradient) {
  LOCKSTEP_CHOOSE_KERNEL(activation_backward_rows, x);
  parallel_ranges(x.rows, x.columns,
                  [&](int64_t first, int64_t end) { kernel(x, function, gradient, x_gradient, first, end); });
}

}  // namespace lockstep::cpu
#endif
