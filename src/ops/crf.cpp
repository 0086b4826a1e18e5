#include "ops/crf.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/autograd.h"
#include "ops/cpu/kernels/crf.h"
#include "ops/operations.h"

namespace lockstep {
namespace {

/// The sequences as a padded batch, so that one ATen call takes a step in all of them.
struct PaddedChains {
  Tensor rows;     ///< [steps, sequences]: the packed row, which stays at a sequence's last once it has ended
  Tensor running;  ///< [steps, sequences] bool: whether the sequence has not ended

  explicit PaddedChains(const CrfScores& scores) {
    const at::Device device = scores.emissions.device();
    const Tensor lengths = to_tensor<int64_t>({scores.lengths.begin(), scores.lengths.end()}, device);
    const Tensor steps = at::arange(std::ranges::max(scores.lengths), lengths.options()).unsqueeze(1);
    rows = lengths.cumsum(0) - lengths + at::minimum(steps, lengths - 1);
    running = steps.lt(lengths);
  }

  /// [rows, tags] as a [sequences, tags] for each step, in fp64, since a long path's score dwarfs its terms.
  std::vector<Tensor> by_step(const Tensor& emissions) const {
    return emissions.to(at::kDouble).index({rows}).unbind();
  }
};

Tensor path_scores(const CrfScores& scores, const PaddedChains& padded, const Tensor& tags) {
  const Tensor paths = tags.index({padded.rows});
  const Tensor moves = scores.transitions.index({paths.slice(0, 0, -1), paths.slice(0, 1)});
  return scores.emissions.gather(1, tags.unsqueeze(1)).sum(at::kDouble) +
         at::where(padded.running.slice(0, 1), moves, 0).sum(at::kDouble) +
         (scores.first.index({paths[0]}) + scores.last.index({paths[-1]})).sum(at::kDouble);
}

/// The scores as the kernels read them.
class HostChains {
 public:
  explicit HostChains(const CrfScores& scores)
      : emissions_(scores.emissions.detach().contiguous()), transitions_(scores.transitions.detach().contiguous()) {
    offsets_.resize(scores.lengths.size() + 1);
    std::partial_sum(scores.lengths.begin(), scores.lengths.end(), offsets_.begin() + 1);
    const int64_t tags = emissions_.size(1);
    TORCH_CHECK(offsets_.back() == emissions_.size(0) && std::ranges::min(scores.lengths) > 0);
    TORCH_CHECK(transitions_.numel() == tags * tags && scores.first.numel() == tags && scores.last.numel() == tags);
    chains_ = {elements<float>(emissions_), elements<float>(transitions_), elements<float>(scores.first),
               elements<float>(scores.last), offsets_};
  }
  HostChains(const HostChains&) = delete;
  HostChains& operator=(const HostChains&) = delete;

  const cpu::Chains& chains() const { return chains_; }

 private:
  Tensor emissions_;
  Tensor transitions_;
  std::vector<int64_t> offsets_;
  cpu::Chains chains_;
};

}  // namespace

Tensor crf_loss(const CrfScores& scores, const Tensor& tags) {
  if (!scores.emissions.is_cpu()) return reference_crf_loss(scores, tags);
  TORCH_CHECK(tags.numel() == scores.emissions.size(0));
  const std::vector<Tensor> inputs = {scores.emissions, scores.transitions};
  std::vector<Tensor> gradients;
  cpu::ChainGradients memory;
  if (needs_gradient(inputs)) {
    gradients = {at::empty(inputs[0].sizes(), at::kFloat), at::empty(inputs[1].sizes(), at::kFloat)};
    memory = {elements<float>(gradients[0]), elements<float>(gradients[1])};
  }
  const double loss = cpu::chain_loss(HostChains(scores).chains(), elements<int64_t>(tags), memory);
  return with_backward(at::scalar_tensor(loss, at::kFloat), inputs, [gradients](const Tensor& scale) {
    return std::vector{gradients[0].mul_(scale), gradients[1].mul_(scale)};
  });
}

Tensor crf_best_paths(const CrfScores& scores) {
  if (!scores.emissions.is_cpu()) return reference_crf_best_paths(scores);
  Tensor tags = at::empty({scores.emissions.size(0)}, at::kLong);
  cpu::best_chain_paths(HostChains(scores).chains(), elements<int64_t>(tags));
  return tags;
}

CrfPosterior::CrfPosterior(const CrfScores& scores)
    : tags_(scores.emissions.size(1)),
      transitions_(to_vector<float>(scores.transitions.detach())),
      marginals_(scores.emissions.numel()),
      totals_(marginals_.size()),
      arrivals_(marginals_.size()) {
  const CrfScores on_host{scores.emissions.cpu(), scores.transitions.cpu(), scores.first.cpu(), scores.last.cpu(),
                          scores.lengths};
  cpu::chain_posteriors(HostChains(on_host).chains(), {marginals_, totals_, arrivals_});
}

double CrfPosterior::before(int64_t row, int64_t previous, int64_t tag) const {
  const double way = totals_[((row - 1) * tags_) + previous] + transitions_[(previous * tags_) + tag];
  // Where `tag` is forbidden the difference is rounding noise of any size, but then nothing depends on it.
  return std::exp(std::min(0.0, way - arrivals_[(row * tags_) + tag]));
}

Tensor Operations::crf_loss(const CrfScores& scores, const Tensor& tags) { return lockstep::crf_loss(scores, tags); }

Tensor Operations::crf_best_paths(const CrfScores& scores) { return lockstep::crf_best_paths(scores); }

Tensor reference_crf_loss(const CrfScores& scores, const Tensor& tags) {
  const PaddedChains padded(scores);
  const std::vector<Tensor> emissions = padded.by_step(scores.emissions);
  Tensor totals = emissions[0] + scores.first;
  for (int64_t step = 1; step < std::ssize(emissions); ++step) {
    const Tensor next = (totals.unsqueeze(2) + scores.transitions).logsumexp(1) + emissions[step];
    totals = at::where(padded.running[step].unsqueeze(1), next, totals);
  }
  return ((totals + scores.last).logsumexp(1).sum() - path_scores(scores, padded, tags)).to(at::kFloat);
}

Tensor reference_crf_best_paths(const CrfScores& scores) {
  const at::NoGradGuard no_gradient;
  const PaddedChains padded(scores);
  const std::vector<Tensor> emissions = padded.by_step(scores.emissions);
  std::vector<Tensor> previous(emissions.size());
  Tensor best = emissions[0] + scores.first;
  for (int64_t step = 1; step < std::ssize(emissions); ++step) {
    const auto [score, from] = (best.unsqueeze(2) + scores.transitions).max(1);
    best = at::where(padded.running[step].unsqueeze(1), score + emissions[step], best);
    previous[step] = from;
  }
  std::vector<Tensor> paths(emissions.size(), (best + scores.last).argmax(1));
  for (int64_t step = std::ssize(emissions) - 1; step > 0; --step) {
    const Tensor from = previous[step].gather(1, paths[step].unsqueeze(1)).squeeze(1);
    paths[step - 1] = at::where(padded.running[step], from, paths[step]);
  }
  return at::stack(paths, 1).masked_select(padded.running.t());
}

}  // namespace lockstep
