#include "ops/cpu/matmul.h"

#include <ATen/Parallel.h>
#include <gtest/gtest.h>
#include <oneapi/dnnl/dnnl.h>

#include <array>

#include "ops/compute.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/kernels/parallel.h"
#include "ops/tensor.h"

namespace lockstep::cpu {
namespace {

/// Returns false where the kernel declines.
bool multiply_into(const Tensor& out, const Tensor& left, const Tensor& right, const Tensor& bias = {},
                   bool add = false) {
  const auto strided = [](const Tensor& matrix) {
    return Strided{matrix.const_data_ptr(), matrix.stride(0), matrix.stride(1)};
  };
  return multiply_with_avx512(
      {.left = strided(left),
       .right = strided(right),
       .depth = left.size(1),
       .bf16 = left.dtype() == at::kBFloat16,
       .out = {out.data_ptr(), out.size(0), out.size(1), out.stride(0), out.dtype() == at::kBFloat16},
       .bias = bias.defined() ? bias.const_data_ptr<float>() : nullptr,
       .add = add});
}

/// Small whole numbers, so that every order of summing gives the exact result.
Tensor whole_numbers(int64_t rows, int64_t columns, at::ScalarType type, bool transposed = false) {
  return transposed ? at::randint(-9, 10, {columns, rows}, type).t() : at::randint(-9, 10, {rows, columns}, type);
}

/// The parameters are the factors' type and the result's.
class OwnGemm : public testing::TestWithParam<std::array<at::ScalarType, 2>> {
 protected:
  void SetUp() override {
    at::manual_seed(1);
    if (!multiply_into(result(2, narrowest()), at::ones({2, 2}, type()), at::ones({2, narrowest()}, type())))
      GTEST_SKIP() << "this processor has no " << (type() == at::kFloat ? "AVX-512" : "AVX-512 with bf16");
  }

  static at::ScalarType type() { return GetParam()[0]; }
  static Tensor result(int64_t rows, int64_t columns) { return whole_numbers(rows, columns, GetParam()[1]); }
  static int64_t narrowest() { return 48 * (thread_count() + 1); }
};

TEST_P(OwnGemm, IsExactOnWholeNumbersInEveryLayoutAndWritesNothingElse) {
  for (const auto [rows, depth, more] :
       {std::array<int64_t, 3>{3, 2, 0}, {301, 37, 1}, {29, 38, 47}, {50, 2051, 17}, {21, 4102, 3}, {8, 16, 815}}) {
    const int64_t columns = narrowest() + more;
    for (int form = 0; form < 16; ++form) {
      SCOPED_TRACE(testing::Message() << rows << " x " << depth << " x " << columns << ", form " << form);
      const Tensor left = whole_numbers(rows, depth, type(), (form & 1) != 0);
      const Tensor right = whole_numbers(depth, columns, type(), (form & 2) != 0);
      const Tensor bias = (form & 4) != 0 ? whole_numbers(1, columns, at::kFloat) : Tensor();
      const bool add = (form & 8) != 0;
      const Tensor actual = result(rows + 8, columns + 16);
      const Tensor expected = actual.to(at::kDouble);
      const auto inner = [&](const Tensor& matrix) { return matrix.narrow(0, 0, left.size(0)).narrow(1, 0, columns); };
      const bool splits_a_pair = type() == at::kBFloat16 && depth % 2 == 1 && (form & 3) != 1;
      const bool declines = splits_a_pair || (add && actual.dtype() == at::kBFloat16);
      if (!declines && !add) inner(expected).copy_(bias.defined() ? bias : at::zeros({1}));
      if (!declines) inner(expected).addmm_(left.to(at::kDouble), right.to(at::kDouble));

      ASSERT_EQ(multiply_into(inner(actual), left, right, bias, add), !declines);
      EXPECT_TRUE(actual.equal(expected.to(actual.dtype())));
    }
  }
}

TEST_P(OwnGemm, GivesARowTheSameBitsWhateverRowsSurroundIt) {
  const Tensor left = at::randn({700, 2100}, type());
  const Tensor right = at::randn({narrowest() + 5, 2100}, type()).t();
  const Tensor all = result(700, right.size(1));
  const Tensor some = result(21, right.size(1));
  ASSERT_TRUE(multiply_into(all, left, right));
  ASSERT_TRUE(multiply_into(some, left.narrow(0, 333, 21), right));
  EXPECT_TRUE(some.equal(all.narrow(0, 333, 21)));
}

TEST_P(OwnGemm, GivesTheSameBitsOnAnyNumberOfThreads) {
  const int usual = at::get_num_threads();
  // Many threads share the few blocks of the first, and each thread packs several of the second's.
  for (const auto [rows, columns] : {std::array<int64_t, 2>{1200, 100}, {70, 6000}}) {
    const Tensor left = at::randn({rows, 64}, type());
    const Tensor right = at::randn({64, columns}, type());
    const auto on = [&](int threads) {
      at::set_num_threads(threads);
      Tensor out = result(left.size(0), right.size(1));
      EXPECT_TRUE(multiply_into(out, left, right));
      return out;
    };
    const Tensor alone = on(1);
    for (const int threads : {2, 3, 7}) EXPECT_TRUE(on(threads).equal(alone)) << threads << " threads";
  }
  at::set_num_threads(usual);
}

INSTANTIATE_TEST_SUITE_P(Types, OwnGemm,
                         testing::Values(std::array{at::kFloat, at::kFloat}, std::array{at::kBFloat16, at::kFloat},
                                         std::array{at::kBFloat16, at::kBFloat16}));

/// `Matmul` chooses its kernel by the processor, the rows and the columns. These shapes reach each choice.
void expect_exact_matmuls(at::ScalarType type) {
  Matmul matmul;
  for (const auto [rows, columns] : {std::array<int64_t, 2>{5, 800}, {40, 800}, {300, 50}, {300, 800}}) {
    const Tensor left = whole_numbers(rows, 64, type);
    const Tensor right = whole_numbers(64, columns, type);
    const Tensor expected = left.to(at::kDouble).mm(right.to(at::kDouble));
    for (const bool constant : {false, true}) {
      EXPECT_TRUE(matmul.multiply(left, {right, constant}).equal(expected.to(type))) << rows << " x " << columns;
    }
    const Tensor sums = at::ones({rows, columns});
    matmul.accumulate(left, {right}, sums);
    EXPECT_TRUE(sums.equal((expected + 1).to(at::kFloat))) << rows << " x " << columns;
  }
}

TEST(Matmul, IsExactOnWholeNumbersInFp32) { expect_exact_matmuls(at::kFloat); }

TEST(Matmul, IsExactOnWholeNumbersInNativeBf16) {
  if (!cpu_has_bf16()) GTEST_SKIP() << "this processor has no bf16, so every test emulates it";
  expect_exact_matmuls(at::kBFloat16);
}

TEST(Matmul, IsExactOnWholeNumbersWithNativeAmx) {
  if ((dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_amx) != dnnl_cpu_isa_avx512_core_amx)
    GTEST_SKIP() << "this processor has no AMX";
  expect_exact_matmuls(at::kBFloat16);
}

}  // namespace
}  // namespace lockstep::cpu
