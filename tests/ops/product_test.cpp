#include <gtest/gtest.h>

#include <array>

#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"
#include "ops/tensor.h"

namespace lockstep::cpu {
namespace {

/// Returns false where the kernel declines.
bool multiply_into(const Tensor& out, const Tensor& left, const Tensor& right, const Tensor& bias, bool add) {
  const auto strided = [](const Tensor& matrix) {
    return Strided{matrix.const_data_ptr<float>(), matrix.stride(0), matrix.stride(1)};
  };
  return multiply_fp32({.left = strided(left),
                        .right = strided(right),
                        .depth = left.size(1),
                        .out = {out.data_ptr(), out.size(0), out.size(1), out.stride(0)},
                        .bias = bias.defined() ? bias.const_data_ptr<float>() : nullptr,
                        .add = add});
}

/// Small whole numbers, so that every order of summing gives the exact result.
Tensor whole_numbers(int64_t rows, int64_t columns, bool transposed = false) {
  return transposed ? at::randint(-9, 10, {columns, rows}, at::kFloat).t()
                    : at::randint(-9, 10, {rows, columns}, at::kFloat);
}

class Fp32Product : public testing::Test {
 protected:
  void SetUp() override {
    at::manual_seed(1);
    if (!multiply_into(at::empty({2, narrowest()}), at::ones({2, 2}), at::ones({2, narrowest()}), {}, false))
      GTEST_SKIP() << "this processor has no AVX-512";
  }

  static int64_t narrowest() { return 48 * thread_count(); }
};

TEST_F(Fp32Product, IsExactOnWholeNumbersInEveryLayoutAndWritesNothingElse) {
  for (const auto [rows, depth, more] : {std::array<int64_t, 3>{3, 2, 0}, {301, 37, 1}, {50, 2051, 17}, {8, 16, 815}}) {
    const int64_t columns = narrowest() + more;
    for (int form = 0; form < 16; ++form) {
      SCOPED_TRACE(testing::Message() << rows << " x " << depth << " x " << columns << ", form " << form);
      const Tensor left = whole_numbers(rows, depth, (form & 1) != 0);
      const Tensor right = whole_numbers(depth, columns, (form & 2) != 0);
      const Tensor bias = (form & 4) != 0 ? whole_numbers(1, columns) : Tensor();
      const bool add = (form & 8) != 0;
      const Tensor actual = whole_numbers(rows + 8, columns + 16);
      const Tensor expected = actual.to(at::kDouble);
      const auto inner = [&](const Tensor& matrix) { return matrix.narrow(0, 0, left.size(0)).narrow(1, 0, columns); };
      if (!add) inner(expected).copy_(bias.defined() ? bias : at::zeros({1}));
      inner(expected).addmm_(left.to(at::kDouble), right.to(at::kDouble));

      ASSERT_TRUE(multiply_into(inner(actual), left, right, bias, add));
      EXPECT_TRUE(actual.to(at::kDouble).equal(expected));
    }
  }
}

TEST_F(Fp32Product, GivesARowTheSameBitsWhateverRowsSurroundIt) {
  const Tensor left = at::randn({700, 1100});
  const Tensor right = at::randn({narrowest() + 5, 1100}).t();
  const Tensor all = at::empty({700, right.size(1)});
  const Tensor some = at::empty({21, right.size(1)});
  ASSERT_TRUE(multiply_into(all, left, right, {}, false));
  ASSERT_TRUE(multiply_into(some, left.narrow(0, 333, 21), right, {}, false));
  EXPECT_TRUE(some.equal(all.narrow(0, 333, 21)));
}

}  // namespace
}  // namespace lockstep::cpu
