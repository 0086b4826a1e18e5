// The kernels that work a row at a time: bias, dropout, rotary embedding and layer normalisation.
#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/cpu/kernels/dispatch.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/kernels/rows.cpp"
#include <hwy/foreach_target.h>

// Highway needs this after foreach_target.h.
#include "ops/cpu/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

template <typename T>
void bias_backward_rows(Matrix gradient, Matrix slope, float* sums, int64_t first, int64_t end) {
  for (int64_t row = first; row < end; ++row) {
    const T* in = gradient.row<T>(row);
    T* factor = slope.data != nullptr ? slope.row<T>(row) : nullptr;
    for_lanes(gradient.columns, [&](int64_t at, auto count) HWY_ATTR {
      Vector value = load(in + at, count);
      if (factor != nullptr) {
        value = hn::Mul(value, load(factor + at, count));
        store(value, factor + at, count);
      }
      store(hn::Add(load(sums + at, count), value), sums + at, count);
    });
  }
}

template <typename T>
void dropout_rows(Matrix x, const DropoutRows& dropout, Matrix output, int64_t first, int64_t end) {
  for (int64_t row = first; row < end; ++row) {
    const DropoutMask mask(dropout, row);
    for_lanes(x.columns, [&](int64_t at, auto count) HWY_ATTR {
      store(mask.apply(load(x.row<T>(row) + at, count), at), output.row<T>(row) + at, count);
    });
  }
}

template <typename T>
void rotary_embedding_rows(Matrix x, Matrix sin_cos, int64_t columns, float direction, Matrix output, int64_t first,
                           int64_t end) {
  const Vector signs = hn::OddEven(splat(direction), splat(-direction));
  for (int64_t row = first; row < end; ++row) {
    const T* in = x.row<T>(row);
    T* out = output.row<T>(row);
    for_lanes(sin_cos.columns, [&](int64_t at, auto count) HWY_ATTR {
      const Vector angles = load(sin_cos.row<float>(row) + at, count);
      const Vector sine = hn::Mul(hn::DupEven(angles), signs);
      const Vector cosine = hn::DupOdd(angles);
      for (int64_t column = at; column < columns; column += sin_cos.columns) {
        const Vector pairs = load(in + column, count);
        store(hn::MulAdd(pairs, cosine, hn::Mul(hn::Reverse2(Floats(), pairs), sine)), out + column, count);
      }
    });
    std::copy(in + columns, in + x.columns, out + columns);
  }
}

template <typename T>
void rotary_halves_rows(Matrix x, Matrix sin_cos, int64_t columns, float direction, Matrix output, int64_t first,
                        int64_t end) {
  const int64_t half = sin_cos.columns / 2;
  for (int64_t row = first; row < end; ++row) {
    const T* in = x.row<T>(row);
    T* out = output.row<T>(row);
    for_lanes(half, [&](int64_t at, auto count) HWY_ATTR {
      const Vector sine = hn::Mul(load(sin_cos.row<float>(row) + at, count), splat(direction));
      const Vector cosine = load(sin_cos.row<float>(row) + half + at, count);
      for (int64_t column = at; column < columns; column += sin_cos.columns) {
        const Vector left = load(in + column, count);
        const Vector right = load(in + column + half, count);
        store(hn::NegMulAdd(right, sine, hn::Mul(left, cosine)), out + column, count);
        store(hn::MulAdd(left, sine, hn::Mul(right, cosine)), out + column + half, count);
      }
    });
    std::copy(in + columns, in + x.columns, out + columns);
  }
}

template <typename T>
void add_norm_rows(const AddNorm& call, const float* bias, Matrix residual, const float* shift, float epsilon,
                   Matrix output, int64_t first, int64_t end) {
  const int64_t width = call.x.columns;
  const float* scale = call.scale;
  std::vector<float> buffer(width);
  float* sums = buffer.data();
  for (int64_t row = first; row < end; ++row) {
    T* x = call.x.row<T>(row);
    const T* skipped = residual.row<T>(row);
    T* out = output.row<T>(row);
    const DropoutMask mask(call.dropout, row);

    LaneSum total(call.portable);
    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector dropped = mask.apply(hn::Add(load(x + at, count), load(bias + at, count)), at);
      const Vector sum = hn::Add(dropped, load(skipped + at, count));
      store(sum, sums + at, count);
      total.add(sum);
    });
    const Vector mean = splat(call.centered ? total.total() / static_cast<float>(width) : 0);

    LaneSum squares(call.portable);
    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector centred = hn::IfThenElseZero(hn::FirstN(Floats(), count), hn::Sub(load(sums + at, count), mean));
      squares.add_product(centred, centred);
    });
    const float inverse = 1 / std::sqrt((squares.total() / static_cast<float>(width)) + epsilon);
    call.inverse_deviations[row] = inverse;

    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector normal = hn::Mul(hn::Sub(load(sums + at, count), mean), splat(inverse));
      store(normal, x + at, count);
      store(hn::MulAdd(normal, load(scale + at, count), load(shift + at, count)), out + at, count);
    });
  }
}

/// `sums` is [3, width]: the gradients of the bias, the scale and the shift.
template <typename T>
void add_norm_backward_rows(const AddNorm& call, Matrix gradient, Matrix residual_gradient, float* sums, int64_t first,
                            int64_t end) {
  const int64_t width = call.x.columns;
  const float* scale = call.scale;
  const auto add_to = [](float* sum, Vector value, auto count)
                          HWY_ATTR { store(hn::Add(load(sum, count), value), sum, count); };
  for (int64_t row = first; row < end; ++row) {
    T* x = call.x.row<T>(row);
    const T* in = gradient.row<T>(row);
    T* skipped = residual_gradient.row<T>(row);
    const DropoutMask mask(call.dropout, row);

    LaneSum total(call.portable);
    LaneSum along(call.portable);
    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector value = load(in + at, count);
      const Vector projected = hn::Mul(value, load(x + at, count));
      total.add_product(value, load(scale + at, count));
      along.add_product(projected, load(scale + at, count));
      add_to(sums + width + at, projected, count);
      add_to(sums + (2 * width) + at, value, count);
    });
    const Vector mean = splat(call.centered ? total.total() / static_cast<float>(width) : 0);
    const Vector slope = splat(along.total() / static_cast<float>(width));
    const Vector inverse = splat(call.inverse_deviations[row]);

    for_lanes(width, [&](int64_t at, auto count) HWY_ATTR {
      const Vector centred = hn::MulSub(load(in + at, count), load(scale + at, count), mean);
      const Vector sum_gradient = hn::Mul(hn::NegMulAdd(load(x + at, count), slope, centred), inverse);
      const Vector x_gradient = mask.apply(sum_gradient, at);
      store(sum_gradient, skipped + at, count);
      store(x_gradient, x + at, count);
      add_to(sums + at, x_gradient, count);
    });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(target_name);

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

void bias_backward(Matrix gradient, Matrix slope, const Summation& summation, void* sums) {
  LOCKSTEP_CHOOSE_KERNEL(bias_backward_rows, gradient);
  sum_columns(gradient.rows, gradient.columns, summation, {sums},
              [&](int64_t first, int64_t end, float* part) { kernel(gradient, slope, part, first, end); });
}

void dropout(Matrix x, const DropoutRows& dropout, Matrix output) {
  LOCKSTEP_CHOOSE_KERNEL(dropout_rows, x);
  parallel_ranges(x.rows, x.columns, [&](int64_t first, int64_t end) { kernel(x, dropout, output, first, end); });
}

void rotary_embedding(Matrix x, Matrix sin_cos, int64_t columns, RotaryPairs pairs, float direction, Matrix output) {
  const auto run = [&](auto kernel) {
    parallel_ranges(x.rows, x.columns,
                    [&](int64_t first, int64_t end) { kernel(x, sin_cos, columns, direction, output, first, end); });
  };
  if (pairs == RotaryPairs::adjacent) {
    LOCKSTEP_CHOOSE_KERNEL(rotary_embedding_rows, x);
    run(kernel);
  } else {
    LOCKSTEP_CHOOSE_KERNEL(rotary_halves_rows, x);
    run(kernel);
  }
}

void add_norm(const AddNorm& call, const float* bias, Matrix residual, const float* shift, float epsilon,
              Matrix output) {
  LOCKSTEP_CHOOSE_KERNEL(add_norm_rows, output);
  parallel_ranges(output.rows, output.columns, [&](int64_t first, int64_t end) {
    kernel(call, bias, residual, shift, epsilon, output, first, end);
  });
}

void add_norm_backward(const AddNorm& call, Matrix gradient, Matrix residual_gradient, const Summation& summation,
                       void* bias_gradient, void* scale_gradient, void* shift_gradient) {
  LOCKSTEP_CHOOSE_KERNEL(add_norm_backward_rows, gradient);
  sum_columns(
      gradient.rows, gradient.columns, summation, {bias_gradient, scale_gradient, shift_gradient},
      [&](int64_t first, int64_t end, float* sums) { kernel(call, gradient, residual_gradient, sums, first, end); });
}

}  // namespace lockstep::cpu
#endif
