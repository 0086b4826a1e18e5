#include "models/decoding/decoding.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace lockstep {
namespace {

struct Hypothesis {
  std::vector<int32_t> tokens;
  double score = 0;  ///< The sum of the log-probabilities.
};

struct Candidate {
  Extension extension;
  double score = 0;
};

/// The search for one prompt's continuation. Greedy and sampled decoding have one beam.
class BeamSearch {
 public:
  BeamSearch(const Decoding& decoding, Random draws) : decoding_(decoding), draws_(draws) {}

  /// How many hypotheses still grow; 0 once the search is over.
  int64_t growing() const { return std::ssize(growing_); }
  std::vector<int32_t> take_best() { return std::move(best_); }

  /// From the log-probabilities of the next token, [growing, vocabulary], chooses the hypotheses that grow on.
  std::vector<Extension> advance(const Tensor& next) {
    ++length_;
    const std::vector<Candidate> candidates = decoding_.sampling ? sampled(next) : likeliest(next);
    std::vector<Hypothesis> grown;
    std::vector<Extension> extensions;
    for (int64_t rank = 0; rank < std::ssize(candidates) && std::ssize(grown) < decoding_.beams; ++rank) {
      const auto [extension, score] = candidates[rank];
      Hypothesis hypothesis{growing_[extension.parent].tokens, score};
      if (extension.token == decoding_.end_token) {
        if (rank < decoding_.beams) finish(hypothesis);
        continue;
      }
      hypothesis.tokens.push_back(extension.token);
      grown.push_back(std::move(hypothesis));
      extensions.push_back(extension);
    }
    if (!grown.empty() && length_ == decoding_.most_tokens) finish(grown[0]);
    const bool over = grown.empty() || mean_of(grown[0]) <= best_mean_;
    growing_ = over ? std::vector<Hypothesis>() : std::move(grown);
    return over ? std::vector<Extension>() : extensions;
  }

 private:
  double mean_of(const Hypothesis& hypothesis) const { return hypothesis.score / static_cast<double>(length_); }

  void finish(const Hypothesis& hypothesis) {
    if (mean_of(hypothesis) <= best_mean_) return;
    best_mean_ = mean_of(hypothesis);
    best_ = hypothesis.tokens;
  }

  std::vector<Candidate> sampled(const Tensor& next) const {
    return {{.extension = {.token = sample_token(next[0], *decoding_.sampling, draws_(length_))}}};
  }

  /// The best first. Each hypothesis offers one token more than there are beams, since one may be the end token.
  std::vector<Candidate> likeliest(const Tensor& next) const {
    const int64_t each = std::min(decoding_.beams + 1, next.size(1));
    const auto [values, indices] = next.topk(each, 1);
    const std::vector<float> gains = to_vector<float>(values);
    const std::vector<int32_t> tokens = to_vector<int32_t>(indices);
    std::vector<Candidate> candidates;
    for (int64_t i = 0; i < std::ssize(tokens); ++i) {
      if (std::isfinite(gains[i])) candidates.push_back({{i / each, tokens[i]}, growing_[i / each].score + gains[i]});
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
    return candidates;
  }

  const Decoding& decoding_;
  Random draws_;
  int64_t length_ = 0;  ///< Of each growing hypothesis.
  std::vector<Hypothesis> growing_{1};
  std::vector<int32_t> best_;
  double best_mean_ = -std::numeric_limits<double>::infinity();
};

/// Advances the searches that still grow, each by its own rows of `next`.
std::vector<Extension> advance_all(std::vector<BeamSearch>& searches, const Tensor& next) {
  std::vector<Extension> all;
  int64_t first = 0;
  for (BeamSearch& search : searches) {
    const int64_t rows = search.growing();
    if (rows == 0) continue;
    for (const auto [parent, token] : search.advance(next.narrow(0, first, rows)))
      all.push_back({first + parent, token});
    first += rows;
  }
  return all;
}

}  // namespace

std::vector<std::vector<int32_t>> decode(Continuations& model, std::span<const std::vector<int32_t>> prompts,
                                         const Decoding& decoding, std::span<const Random> draws) {
  if (prompts.empty()) return {};
  TORCH_CHECK(!decoding.sampling || draws.size() == prompts.size());
  const at::NoGradGuard no_gradient;
  std::vector<BeamSearch> searches;
  searches.reserve(prompts.size());
  for (size_t i = 0; i < prompts.size(); ++i) searches.emplace_back(decoding, decoding.sampling ? draws[i] : Random());

  Tensor logits = model.start(prompts, decoding.beams, decoding.most_tokens - 1);
  const Tensor banned = to_tensor(decoding.banned, logits.device());
  for (;;) {
    const std::vector<Extension> extensions =
        advance_all(searches, logits.index_fill_(1, banned, -INFINITY).log_softmax(1));
    if (extensions.empty()) break;
    logits = model.extend(extensions);
  }

  std::vector<std::vector<int32_t>> continuations;
  std::ranges::transform(searches, std::back_inserter(continuations), &BeamSearch::take_best);
  return continuations;
}

}  // namespace lockstep
