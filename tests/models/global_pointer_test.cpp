#include "models/heads/global_pointer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <numbers>

#include "support/files.h"
#include "support/json_tensor.h"

namespace lockstep {
namespace {

using test::json_tensor;

// The file holds what bert4keras 0.11.5 gave for random inputs, with rotary positions and the triangular mask.
TEST(GlobalPointer, MatchesWhatBert4kerasRecorded) {
  const Json recorded = read_json(test::test_data("bert4keras_global_pointer.json"));
  const int64_t types = recorded["heads"];
  const Tensor kernel = json_tensor(recorded["weights"]["kernel"]).requires_grad_();
  const Tensor bias = json_tensor(recorded["weights"]["bias"]).requires_grad_();
  const int64_t sequences = std::ssize(recorded["inputs"]);
  for (int64_t i = 0; i < sequences; ++i) {
    std::vector<TypedSpan> wanted;
    for (const Json& span : recorded["spans"][i]) wanted.push_back({span[1], span[2].get<int64_t>() + 1, span[0]});
    std::vector<TypedSpan> positive;
    for (const Tensor& cell : json_tensor(recorded["logits"][i]).permute({1, 2, 0}).gt(0).nonzero().unbind()) {
      positive.push_back({cell[0].item<int64_t>(), cell[1].item<int64_t>() + 1, cell[2].item<int64_t>()});
    }

    const Tensor input = json_tensor(recorded["inputs"][i]).requires_grad_();
    const GlobalPointer pointer(input.matmul(kernel) + bias, types, input.size(0));
    const Tensor loss = pointer.loss(wanted);
    (loss / (sequences * types)).backward();
    EXPECT_EQ(pointer.spans(), positive);
    EXPECT_NEAR(loss.item<double>(), json_tensor(recorded["loss_per_head"][i]).sum().item<double>(), 1e-5);
    EXPECT_TRUE(input.grad().allclose(json_tensor(recorded["grad_inputs"][i]), 0, 1e-5));
  }
  EXPECT_TRUE(kernel.grad().allclose(json_tensor(recorded["grad_weights"]["kernel"]), 0, 1e-5));
  EXPECT_TRUE(bias.grad().allclose(json_tensor(recorded["grad_weights"]["bias"]), 0, 1e-5));
}

TEST(GlobalPointer, ScoresEachSpanOfALongSequenceOnceUpToTheLongest) {
  constexpr int64_t kRows = 300;
  constexpr int64_t kLongest = 9;
  at::manual_seed(1);
  // One type, whose query and key are each one pair: a complex number, which turns by a radian a row.
  const Tensor projected = at::randn({kRows, 4});
  const std::span<const float> values = elements<float>(projected);
  const auto turned = [&](int64_t row, int64_t column) {
    return std::complex<double>(values[(4 * row) + column], values[(4 * row) + column + 1]) *
           std::polar<double>(1, static_cast<double>(row));
  };
  const std::vector<TypedSpan> wanted = {{0, 1}, {5, 20}, {125, 134}, {127, 129}, {128, 130}, {299, 300}};

  double missed = 1;
  double spurious = 1;
  std::vector<TypedSpan> positive;
  std::vector<double> sigmoids;
  for (int64_t start = 0; start < kRows; ++start) {
    for (int64_t end = start + 1; end <= std::min(kRows, start + kLongest); ++end) {
      const double score = (turned(start, 0) * std::conj(turned(end - 1, 2))).real() / std::numbers::sqrt2;
      const bool is_wanted = std::ranges::binary_search(wanted, TypedSpan{start, end});
      (is_wanted ? missed : spurious) += std::exp(is_wanted ? -score : score);
      if (score > 0) positive.push_back({start, end});
      if (score > 0) sigmoids.push_back(1 / (1 + std::exp(-score)));
    }
  }
  const GlobalPointer pointer(projected, 1, kLongest);
  EXPECT_NEAR(pointer.loss(wanted).item<double>(), std::log(missed) + std::log(spurious), 1e-5);
  EXPECT_EQ(pointer.spans(), positive);
  EXPECT_TRUE(to_tensor(pointer.probabilities(positive), at::kCPU).allclose(to_tensor(sigmoids, at::kCPU), 0, 1e-5));
}

}  // namespace
}  // namespace lockstep
