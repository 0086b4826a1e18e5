// The integer kernels against a plain loop in fp64, on the inputs that would overflow or saturate them.
#include <ATen/Parallel.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <array>
#include <cmath>
#include <limits>

#include "ops/compute.h"
#include "ops/cpu/describe_gemm.h"

namespace lockstep::cpu {
namespace {

/// The parameter is the precision. `left` is [rows, depth] and `right` [columns, depth] throughout.
class IntegerGemm : public testing::TestWithParam<Precision> {
 protected:
  void SetUp() override {
    at::manual_seed(1);
    make_cpu_compute(Precision::fp32, at::get_num_threads());  // Obeys ONEDNN_MAX_CPU_ISA.
  }

  static bool is_int8() { return GetParam() == Precision::int8; }

  static Tensor product_by(GemmUnit unit, const Tensor& left, const Tensor& right) {
    Tensor out = at::empty({left.size(0), right.size(0)});
    Gemm gemm = describe_gemm(left, right.t(), {}, out, false);
    gemm.unit = unit;
    multiply(gemm);
    return out;
  }

  /// The products by every kernel and instruction set that this processor has, in each layout.
  static std::vector<Tensor> all_products(const Tensor& left, const Tensor& right) {
    std::vector<Tensor> products;
    for (int layout = 0; layout < (is_int8() ? 1 : 4); ++layout) {
      const Tensor one = (layout & 1) != 0 ? left.t().contiguous().t() : left;
      const Tensor other = (layout & 2) != 0 ? right.t().contiguous().t() : right;
      const Tensor native = product_by(gemm_unit(GetParam(), Processor::current()), one, other);
      products.push_back(native);
      const int64_t all = hwy::SupportedTargets();
      for (const int64_t targets : std::array<int64_t, 3>{all, all & ~(HWY_AVX2 - 1), HWY_STATIC_TARGET}) {
        hwy::SetSupportedTargetsForTest(targets);
        for (const bool one_multiplier : {false, true}) {
          products.push_back(product_by(gemm_unit(GetParam(), {.one_integer_multiplier = one_multiplier}), one, other));
          if (cpu_vector_instructions().starts_with("AVX")) {
            EXPECT_TRUE(at::allclose(products.back(), native, 0, 0, /*equal_nan=*/true)) << cpu_vector_instructions();
          }
        }
      }
      hwy::SetSupportedTargetsForTest(0);
    }
    return products;
  }

  /// The largest step between two integers that each line may be given.
  static Tensor steps_of(const Tensor& lines) {
    const Tensor peaks = lines.abs().amax(1);
    if (is_int8()) return peaks * std::sqrt(32.0) / 178;
    const Tensor squares_fit = peaks.gt(1e-15) & peaks.lt(1e15);
    const Tensor norms = at::where(squares_fit, lines.norm(2, 1), peaks * std::sqrt(lines.size(1)));
    return at::maximum(peaks / 16383, norms / 46300);
  }

  /// No element may be further off than rounding every factor by half a step can take it.
  static void expect_near_plain_loop(const Tensor& left, const Tensor& right) {
    const Tensor wide_left = left.to(at::kDouble);
    const Tensor wide_right = right.to(at::kDouble);
    const Tensor left_steps = steps_of(wide_left);
    const Tensor right_steps = steps_of(wide_right);
    const Tensor expected = at::zeros({left.size(0), right.size(0)}, at::kDouble);
    const Tensor allowed = at::zeros_like(expected);
    const int64_t depth = left.size(1);
    for (int64_t i = 0; i < expected.numel(); ++i) {
      const int64_t row = i / right.size(0);
      const int64_t column = i % right.size(0);
      const double* a = wide_left.const_data_ptr<double>() + (row * depth);
      const double* b = wide_right.const_data_ptr<double>() + (column * depth);
      const double a_off = left_steps.const_data_ptr<double>()[row] / 2;
      const double b_off = right_steps.const_data_ptr<double>()[column] / 2;
      double sum = 0;
      double off = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += a[k] * b[k];
        if (a[k] != 0 && b[k] != 0) off += (std::abs(a[k]) * b_off) + (std::abs(b[k]) * a_off) + (a_off * b_off);
      }
      expected.data_ptr<double>()[i] = sum;
      allowed.data_ptr<double>()[i] = 1.01 * off;
    }
    for (const Tensor& product : all_products(left, right))
      EXPECT_LE(((product - expected).abs() - allowed).max().item<double>(), 0);
  }
};

TEST_P(IntegerGemm, NeverOverflowsOrSaturatesOnTheWorstInputs) {
  for (const int64_t depth : {1, 2, 3, 17, 64, 131, 2048, 4099}) {
    SCOPED_TRACE(testing::Message() << "depth " << depth);
    const auto spikes = [&](std::initializer_list<int64_t> places, float rest) {
      Tensor line = at::full({depth}, rest);
      for (const int64_t place : places) line[place % depth] = 1;
      return line;
    };
    // Every line meets itself and its negative, which is where Cauchy-Schwarz is tight.
    const Tensor lines = at::stack({at::ones({depth}), at::randn({depth}).sign(), at::randn({depth}),
                                    at::zeros({depth}), spikes({0}, 1e-4F), spikes({0, 16}, 0), spikes({0, 1, 2, 3}, 0),
                                    spikes({0, 16, 32, 48}, 0), at::arange(depth).lt(32).to(at::kFloat)});
    const Tensor both = at::cat({lines, -lines});
    expect_near_plain_loop(both, both);
    expect_near_plain_loop(both * 1e-25, both * 1e25);
  }
}

TEST_P(IntegerGemm, ErrsByWhatItsWidthLeadsOneToExpectOnEveryShape) {
  for (const auto [rows, depth, columns] : {std::array<int64_t, 3>{1, 384, 800}, {401, 37, 145}, {29, 1538, 1}}) {
    const Tensor left = at::randn({rows, depth});
    const Tensor right = at::randn({columns, depth});
    const Tensor expected = left.mm(right.t());
    for (const Tensor& product : all_products(left, right))
      EXPECT_LT(((product - expected).norm() / expected.norm()).item<float>(), is_int8() ? 0.025 : 6e-4) << depth;
  }
}

TEST_P(IntegerGemm, SpoilsTheRowOrColumnOfAValueThatIsNotFiniteAndNoOther) {
  for (const float bad : {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
    for (const int64_t place : {0, 40, 149}) {
      const Tensor left = at::randn({5, 150});
      const Tensor right = at::randn({7, 150});
      left[2][place] = bad;
      right[3][place] = -bad;
      for (const Tensor& product : all_products(left, right))
        EXPECT_TRUE(product.isfinite().equal(left.mm(right.t()).isfinite())) << bad << " at " << place;
    }
  }
}

TEST_P(IntegerGemm, AnOutlierChannelCoarsensLittleOfItsRow) {
  const Tensor left = at::randn({16, 768});
  const Tensor right = at::randn({48, 768});
  left.select(1, 308).fill_(40);
  right.select(1, 308).zero_();
  const Tensor expected = left.mm(right.t());
  // One scale for the row would err by 40 / 127 / sqrt(12), which is 0.09.
  for (const Tensor& product : all_products(left, right))
    EXPECT_LT(((product - expected).norm() / expected.norm()).item<float>(), is_int8() ? 0.035 : 1e-3);
}

INSTANTIATE_TEST_SUITE_P(Widths, IntegerGemm, testing::Values(Precision::int16, Precision::int8));

TEST(Processor, TrainsInTheArithmeticThatTheManualGives) {
  EXPECT_EQ(training_precision({}), Precision::fp32);
  EXPECT_EQ(training_precision({.avx2 = true}), Precision::int16);
  EXPECT_EQ(training_precision({.avx2 = true, .avx512 = true}), Precision::fp32);
  EXPECT_EQ(training_precision({.avx2 = true, .avx512 = true, .vnni = true}), Precision::int16);
  EXPECT_EQ(training_precision({.avx2 = true, .avx512 = true, .vnni = true, .bf16 = true}), Precision::bf16);
}

}  // namespace
}  // namespace lockstep::cpu
