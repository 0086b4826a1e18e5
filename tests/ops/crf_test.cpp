#include "ops/crf.h"

#include <gtest/gtest.h>

#include <numeric>

#include "support/files.h"
#include "support/json_tensor.h"

namespace lockstep {
namespace {

using test::json_tensor;

struct CrfForm {
  const char* name;
  Tensor (*loss)(const CrfScores&, const Tensor&);
  Tensor (*best_paths)(const CrfScores&);
};

class Crf : public testing::TestWithParam<CrfForm> {
 protected:
  /// Random scores over three tags: O, B and I. I can't start, nor follow O, and B can't end.
  static CrfScores random_scores(std::span<const int64_t> lengths, double spread) {
    at::manual_seed(1);
    CrfScores scores{at::randn({std::reduce(lengths.begin(), lengths.end()), 3}) * spread, at::randn({3, 3}) * spread,
                     at::randn({3}), at::randn({3}), lengths};
    scores.transitions[0][2] = CrfScores::kForbidden;
    scores.first[2] = CrfScores::kForbidden;
    scores.last[1] = CrfScores::kForbidden;
    scores.emissions.requires_grad_();
    scores.transitions.requires_grad_();
    return scores;
  }

  /// [paths, length]: every path there is, in the order of numbers in base 3.
  static Tensor all_paths(int64_t length) {
    return at::cartesian_prod(std::vector(length, at::arange(3))).view({-1, length});
  }

  /// The score of each path of the sequence that starts at `row`, term by term.
  static Tensor scores_of_paths(const CrfScores& scores, int64_t row, const Tensor& paths) {
    const std::vector<Tensor> tags = paths.unbind(1);
    Tensor sum = scores.first.to(at::kDouble).index({tags.front()}) + scores.last.index({tags.back()});
    for (int64_t step = 0; step < std::ssize(tags); ++step) {
      sum = sum + scores.emissions[row + step].index({tags[step]});
      if (step > 0) sum = sum + scores.transitions.index({tags[step - 1], tags[step]});
    }
    return sum;
  }

  /// Of half the loss, so that the gradient from above counts too.
  static Tensor gradients_of(const Tensor& loss, const CrfScores& scores) {
    (loss / 2).backward();
    const Tensor both = at::cat({scores.emissions.grad(), scores.transitions.grad()});
    scores.emissions.grad().zero_();
    scores.transitions.grad().zero_();
    return both;
  }
};

class CrfPosteriors : public Crf {};

// The file holds what bert4keras 0.11.5 gave for random inputs.
TEST_P(Crf, MatchesWhatBert4kerasRecorded) {
  const Json recorded = read_json(test::test_data("bert4keras_crf.json"));
  const auto stacked = [&](const char* key) {
    std::vector<Tensor> parts;
    for (const Json& sequence : recorded["sequences"]) parts.push_back(json_tensor(sequence[key]));
    return parts;
  };
  std::vector<int64_t> lengths;
  for (const Tensor& labels : stacked("labels")) lengths.push_back(labels.numel());
  CrfScores scores{at::cat(stacked("emissions")).requires_grad_(),
                   json_tensor(recorded["transitions"]).requires_grad_(), at::zeros({5}), at::zeros({5}), lengths};

  const Tensor loss = GetParam().loss(scores, at::cat(stacked("labels")).to(at::kLong));
  loss.backward();
  EXPECT_NEAR(loss.item<double>(), at::stack(stacked("loss")).sum().item<double>(), 1e-4);
  EXPECT_TRUE(scores.emissions.grad().allclose(at::cat(stacked("grad_emissions")), 0, 1e-5));
  EXPECT_TRUE(scores.transitions.grad().allclose(at::stack(stacked("grad_transitions")).sum(0), 0, 1e-5));
  EXPECT_EQ(to_vector<int64_t>(GetParam().best_paths(scores)), to_vector<int64_t>(at::cat(stacked("viterbi"))));

  scores.first.slice(0, 1).fill_(CrfScores::kForbidden);
  scores.last = scores.first;
  EXPECT_EQ(to_vector<int64_t>(GetParam().best_paths(scores)),
            to_vector<int64_t>(at::cat(stacked("viterbi_start0_end0"))));
}

TEST_P(Crf, MatchesSummingOverAllPaths) {
  const std::vector<int64_t> lengths = {4, 1, 6, 2};
  const Tensor tags = to_tensor<int64_t>({0, 1, 2, 0, 0, 1, 1, 2, 2, 0, 0, 1, 2}, at::kCPU);
  // At the larger spread, the exponentials of most scores underflow even in fp64.
  for (const double spread : {2.0, 1000.0}) {
    const CrfScores scores = random_scores(lengths, spread);
    Tensor expected = at::zeros({}, at::kDouble);
    std::vector<Tensor> best;
    int64_t row = 0;
    for (const int64_t length : lengths) {
      const Tensor each = scores_of_paths(scores, row, all_paths(length));
      expected =
          expected + each.logsumexp(0) - scores_of_paths(scores, row, tags.narrow(0, row, length).unsqueeze(0))[0];
      best.push_back(all_paths(length)[each.argmax()]);
      row += length;
    }
    const Tensor loss = GetParam().loss(scores, tags);
    EXPECT_NEAR(loss.item<double>() / expected.item<double>(), 1, 1e-6) << spread;
    EXPECT_TRUE(gradients_of(loss, scores).allclose(gradients_of(expected, scores), 0, 1e-5)) << spread;
    EXPECT_EQ(to_vector<int64_t>(GetParam().best_paths(scores)), to_vector<int64_t>(at::cat(best))) << spread;
  }
}

TEST_F(CrfPosteriors, MatchSummingOverAllPaths) {
  const std::vector<int64_t> lengths = {1, 4};
  for (const double spread : {2.0, 1000.0}) {
    const CrfScores scores = random_scores(lengths, spread);
    const CrfPosterior posterior(scores);
    const Tensor paths = all_paths(4);
    const Tensor probabilities = scores_of_paths(scores, 1, paths).softmax(0);
    for (int64_t cell = 0; cell < 27; ++cell) {
      const auto [step, from, to] = std::tuple(1 + (cell / 9), cell / 3 % 3, cell % 3);
      const Tensor through = probabilities * paths.select(1, step).eq(to);
      EXPECT_NEAR(posterior.marginal(1 + step, to), through.sum().item<double>(), 1e-6);
      EXPECT_NEAR(posterior.marginal(1 + step, to) * posterior.before(1 + step, from, to),
                  (through * paths.select(1, step - 1).eq(from)).sum().item<double>(), 1e-6);
    }
  }
}

TEST_P(Crf, KeepsItsPrecisionOverALongSequence) {
  // With no transitions, a CRF is a softmax at each row.
  const std::vector<int64_t> lengths = {2000};
  at::manual_seed(1);
  const CrfScores scores{at::randn({2000, 3}) + 100, at::zeros({3, 3}), at::zeros({3}), at::zeros({3}), lengths};
  const Tensor tags = at::randint(3, {2000}, at::kLong);
  const Tensor expected = at::cross_entropy_loss(scores.emissions.to(at::kDouble), tags, {}, at::Reduction::Sum);
  EXPECT_NEAR(GetParam().loss(scores, tags).item<double>(), expected.item<double>(), 1e-3);
}

INSTANTIATE_TEST_SUITE_P(Forms, Crf,
                         testing::Values(CrfForm{"Fused", crf_loss, crf_best_paths},
                                         CrfForm{"Reference", reference_crf_loss, reference_crf_best_paths}),
                         [](const auto& form) { return form.param.name; });

}  // namespace
}  // namespace lockstep
