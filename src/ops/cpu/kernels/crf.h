#pragma once

#include <cstdint>
#include <span>

/// The CRF on plain memory, parallel over sequences. It computes in fp64, and no result depends on the threads.
namespace lockstep::cpu {

/// See CrfScores in ops/crf.h.
struct Chains {
  std::span<const float> emissions;
  std::span<const float> transitions;
  std::span<const float> first;
  std::span<const float> last;
  std::span<const int64_t> offsets;  ///< [sequences + 1]; sequence i is rows [offsets[i], offsets[i + 1])
};

/// Overwritten with the gradients of the loss; empty where they are not wanted.
struct ChainGradients {
  std::span<float> emissions;
  std::span<float> transitions;
};

/// The negative log-likelihood of `tags`, summed over the sequences.
double chain_loss(const Chains& chains, std::span<const int64_t> tags, const ChainGradients& gradients);

/// Each is [rows, tags], and overwritten.
struct ChainPosteriors {
  std::span<float> marginals;  ///< The probability of each tag.
  std::span<double> totals;    ///< The log of the sum over the paths that end in it.
  std::span<double> arrivals;  ///< The same without its own score.
};

void chain_posteriors(const Chains& chains, const ChainPosteriors& posteriors);

void best_chain_paths(const Chains& chains, std::span<int64_t> tags);

}  // namespace lockstep::cpu
