#include "ops/cpu/matmul.h"

#include <ATen/Parallel.h>
#include <gtest/gtest.h>

#include <array>

#include "ops/compute.h"
#include "ops/cpu/processor.h"
#include "ops/tensor.h"

namespace lockstep::cpu {
namespace {

/// Small whole numbers, so that every order of summing gives the exact result.
Tensor whole_numbers(int64_t rows, int64_t columns, at::ScalarType type, bool transposed = false) {
  return transposed ? at::randint(-9, 10, {columns, rows}, type).t() : at::randint(-9, 10, {rows, columns}, type);
}

/// The parameters are the unit, and the result's type.
class OwnGemm : public testing::TestWithParam<std::pair<GemmUnit, at::ScalarType>> {
 protected:
  void SetUp() override {
    at::manual_seed(1);
    make_cpu_compute(Precision::fp32, at::get_num_threads());  // Obeys ONEDNN_MAX_CPU_ISA.
    if (unit() == GemmUnit::bf16_avx512 && !Processor::current().bf16)
      GTEST_SKIP() << "this processor has no AVX-512 with bf16";
    if (unit() == GemmUnit::bf16_amx && !Processor::current().amx) GTEST_SKIP() << "this processor has no AMX";
  }

  static GemmUnit unit() { return GetParam().first; }
  static bool is_quantized() { return unit() >= GemmUnit::int16; }
  static at::ScalarType type() { return unit() == GemmUnit::fp32 || is_quantized() ? at::kFloat : at::kBFloat16; }
  static Tensor result(int64_t rows, int64_t columns) { return whole_numbers(rows, columns, GetParam().second); }

  static Gemm gemm_of(const Tensor& out, const Tensor& left, const Tensor& right) {
    const auto strided = [](const Tensor& matrix) {
      return Strided{matrix.const_data_ptr(), matrix.stride(0), matrix.stride(1)};
    };
    return {.left = strided(left),
            .right = strided(right),
            .depth = left.size(1),
            .unit = unit(),
            .out = {out.data_ptr(), out.size(0), out.size(1), out.stride(0), out.dtype() == at::kBFloat16}};
  }
};

TEST_P(OwnGemm, IsExactOnWholeNumbersInEveryLayoutAndWritesNothingElse) {
  for (const auto [rows, depth, columns] : {std::array<int64_t, 3>{3, 2, 2},
                                            {301, 37, 145},
                                            {29, 38, 191},
                                            {50, 2051, 161},
                                            {21, 4102, 19},
                                            {8, 16, 959}}) {
    for (int form = 0; form < 16; ++form) {
      SCOPED_TRACE(testing::Message() << rows << " x " << depth << " x " << columns << ", form " << form);
      const Tensor left = (form & 1) != 0
                              ? whole_numbers(rows, depth, type(), true)
                              : at::constant_pad_nd(whole_numbers(rows, depth, type()), {0, 1}).narrow(1, 0, depth);
      const Tensor right = whole_numbers(depth, columns, type(), (form & 2) != 0);
      const Tensor bias = (form & 4) != 0 ? whole_numbers(1, columns, at::kFloat) : Tensor();
      const Tensor actual = result(rows + 8, columns + 16);
      const Tensor expected = actual.to(at::kDouble);
      const auto inner = [&](const Tensor& matrix) {
        return matrix.narrow(0, 0, left.size(0)).narrow(1, 0, right.size(1));
      };
      Gemm gemm = gemm_of(inner(actual), left, right);
      gemm.bias = bias.defined() ? bias.const_data_ptr<float>() : nullptr;
      gemm.add = (form & 8) != 0 && !gemm.out.bf16;
      if (!gemm.add) inner(expected).copy_(bias.defined() ? bias : at::zeros({1}));
      inner(expected).addmm_(left.to(at::kDouble), right.to(at::kDouble));

      multiply(gemm);
      EXPECT_TRUE(at::allclose(actual, expected.to(actual.dtype()), 0,
                               is_quantized() ? 0.01 + (2e-3 * static_cast<double>(depth)) : 0));
    }
  }
}

TEST_P(OwnGemm, GivesARowTheSameBitsWhateverRowsSurroundItAndFromAKeptFactor) {
  const Tensor left = at::randn({700, 2100}, type());
  const Tensor right = at::randn({149, 2100}, type()).t();
  const Tensor all = result(700, right.size(1));
  multiply(gemm_of(all, left, right));
  const Tensor room = at::empty({packed_words(gemm_of(all, left, right))});
  PackedFactor packed{room.data_ptr<float>()};
  for (const int64_t rows : {21, 1}) {
    const Tensor some = result(rows, right.size(1));
    Gemm gemm = gemm_of(some, left.narrow(0, 333, rows), right);
    gemm.packed = &packed;
    multiply(gemm);
    EXPECT_TRUE(some.equal(all.narrow(0, 333, rows)));
    right.zero_();
  }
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
      multiply(gemm_of(out, left, right));
      return out;
    };
    const Tensor alone = on(1);
    for (const int threads : {2, 3, 7}) EXPECT_TRUE(on(threads).equal(alone)) << threads << " threads";
  }
  at::set_num_threads(usual);
}

TEST_P(OwnGemm, SumsChunksToTheSameBitsTogetherOrApartInAnyOrder) {
  const Chunks chunks = {1, 1, 38, 75, 700, 701, 730, 750, 760, 770, 771, 1500};
  const Tensor gradient = at::randn({1520, 70}, type());
  const Tensor input = at::randn({1520, 101}, type());
  const Grid grid(100, std::ssize(chunks));
  const auto add = [&](const Tensor& sums, int64_t first, int64_t end, std::span<const int64_t> ends) {
    Gemm gemm = gemm_of(sums, gradient.slice(0, first, end).t(), input.slice(0, first, end));
    gemm.grid = &grid;
    gemm.chunks = ends;
    multiply(gemm);
  };
  const Tensor together = at::zeros({70, 101}, at::kDouble);
  const Tensor apart = at::zeros_like(together);
  add(together, 0, 1520, chunks);
  for (size_t i = chunks.size(); i-- > 0;) add(apart, i > 0 ? chunks[i - 1] : 0, chunks[i], {});
  EXPECT_TRUE(together.equal(apart));
  const Tensor expected = gradient.slice(0, 0, 1500).t().to(at::kDouble).mm(input.slice(0, 0, 1500).to(at::kDouble));
  EXPECT_LT((together - expected).abs().max().item<double>(), is_quantized() ? 0.1 : 1e-3);
}

INSTANTIATE_TEST_SUITE_P(Vectors, OwnGemm,
                         testing::Values(std::pair(GemmUnit::fp32, at::kFloat), std::pair(GemmUnit::int16, at::kFloat),
                                         std::pair(GemmUnit::int16_winograd, at::kFloat)));
INSTANTIATE_TEST_SUITE_P(Native, OwnGemm,
                         testing::Values(std::pair(GemmUnit::bf16_avx512, at::kFloat),
                                         std::pair(GemmUnit::bf16_avx512, at::kBFloat16),
                                         std::pair(GemmUnit::bf16_amx, at::kFloat),
                                         std::pair(GemmUnit::bf16_amx, at::kBFloat16)));

/// The quickest Matmul chooses its kernel by the processor, the rows and the columns. These shapes reach each choice.
void expect_exact_matmuls(Matmul& matmul, at::ScalarType type) {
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

TEST(Matmul, IsExactOnWholeNumbersByEveryRoute) {
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    expect_exact_matmuls(*make_quickest_matmul(), type);
    expect_exact_matmuls(*make_exact_matmul(), type);
  }
}

}  // namespace
}  // namespace lockstep::cpu
