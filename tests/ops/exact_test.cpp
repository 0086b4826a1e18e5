#include <gtest/gtest.h>

#include "ops/exact/grid_range.h"
#include "ops/exact/sums.h"

namespace lockstep {
namespace {

TEST(ExactSum, KeepsWhatDoublesLoseInAnyOrder) {
  std::vector<double> terms = {-1e15, -0.1, 3e-12, 0.1, 1e15};
  do {
    ExactSum sum;
    for (const double term : terms) sum.add(term);
    ASSERT_NEAR(sum.value(), 3e-12, 1e-21);
  } while (std::ranges::next_permutation(terms).found);
}

TEST(ExactSum, IsNotFiniteIfATermIsNot) {
  for (const double term : {HUGE_VAL, std::nan("")}) {
    ExactSum sum;
    sum.add(term);
    EXPECT_FALSE(std::isfinite(sum.value()));
  }
}

TEST(Grid, SumsTermsOfManySizesAlikeInBothOrders) {
  at::manual_seed(0);
  const Tensor terms = at::randn({64, 1001}) * at::pow(10, at::rand({64, 1001}) * -12);
  const Grid grid(1, 64);
  const Tensor forwards = at::zeros({1001}, at::kDouble);
  const Tensor backwards = at::zeros({1, 1001}, at::kDouble);
  for (const Tensor& term : terms.unbind()) add_on_grid(term, grid, forwards);
  add_rows_on_grid(terms.flip(0), std::vector<int64_t>(64), grid, backwards);
  EXPECT_TRUE(forwards.equal(backwards[0]));
  EXPECT_LT((forwards - terms.sum(0, false, at::kDouble)).abs().max().item<double>(), 64 * 0x1p-43);
}

TEST(Grid, ATermThatCouldWrapBecomesInfinite) {
  const Tensor sums = at::zeros({3}, at::kDouble);
  add_on_grid(to_tensor<float>({100, -200, NAN}, at::kCPU), Grid(1, 4), sums);
  EXPECT_EQ(sums[0].item<double>(), 100);
  EXPECT_EQ(sums[1].item<double>(), -HUGE_VAL);
  EXPECT_TRUE(std::isnan(sums[2].item<double>()));
}

/// How many times a gradient of one element is summed, and what comes of it.
std::pair<int, double> sum_on_fitting_grid(float gradient, double& remembered) {
  GridRange range(remembered);
  for (int tries = 1;; ++tries) {
    const Tensor sum = at::zeros({1}, at::kDouble);
    add_on_grid(at::full({1}, gradient), Grid(range.reference(), 4), sum);
    if (range.adapt_to(sum.item<double>())) continue;
    remembered = range.settle(sum.item<double>());
    return {tries, sum.item<double>()};
  }
}

TEST(GridRange, FindsAnyScaleAndThenKeepsIt) {
  for (const float gradient : {1.7e-20F, 1.7e-6F, 1.7F, 1.7e6F, 1.7e20F}) {
    double remembered = 0;
    EXPECT_EQ(sum_on_fitting_grid(gradient, remembered).second, gradient);
    for (const float later : {gradient * 30, gradient / 300, gradient})
      EXPECT_EQ(sum_on_fitting_grid(later, remembered), std::pair(1, double{later}));
  }
}

TEST(GridRange, GivesUpOnAGradientThatIsNotFiniteAndAcceptsZero) {
  double remembered = 1;
  EXPECT_TRUE(std::isnan(sum_on_fitting_grid(NAN, remembered).second));
  EXPECT_EQ(sum_on_fitting_grid(0, remembered), std::pair(1, 0.0));
  EXPECT_EQ(remembered, 1);
}

TEST(SumOfSquares, IsTheSameWhereverABucketIsCut) {
  at::manual_seed(0);
  const Tensor values = at::randn({5000});
  constexpr int64_t kOffset = 36;
  const double whole = sum_of_squares(values, kOffset).value();
  EXPECT_NEAR(whole, values.to(at::kDouble).square().sum().item<double>(), 1e-3);
  for (int64_t cut = kNormBlock; cut < 5000; cut += 3 * kNormBlock) {
    ExactSum parts = sum_of_squares(values.slice(0, cut - kOffset), cut);
    parts.add(sum_of_squares(values.slice(0, 0, cut - kOffset), kOffset));
    EXPECT_EQ(parts.value(), whole);
  }
}

}  // namespace
}  // namespace lockstep
