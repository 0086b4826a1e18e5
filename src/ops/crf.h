#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/tensor.h"

namespace lockstep {

/// A linear-chain CRF's scores for packed sequences, in fp32. A path scores the sum of its emissions, its transitions,
/// and the `first` and `last` of its ends.
struct CrfScores {
  /// Rules a transition or an end out. It is finite, so that no gradient is NaN.
  static constexpr float kForbidden = -1e30F;

  Tensor emissions;                  ///< [rows, tags]
  Tensor transitions;                ///< [tags, tags]: from, to
  Tensor first;                      ///< [tags]; gets no gradient
  Tensor last;                       ///< [tags]; gets no gradient
  std::span<const int64_t> lengths;  ///< [sequences], at least one; each is positive, and they add up to the rows
};

/// The negative log-likelihood of `tags` ([rows] int64), summed over the sequences. On the CPU it is one operation,
/// which finds its gradients as it goes.
Tensor crf_loss(const CrfScores& scores, const Tensor& tags);

/// Viterbi: the tags ([rows] int64) of each sequence's best path.
Tensor crf_best_paths(const CrfScores& scores);

/// The probabilities of tags under the CRF, by the forward-backward algorithm, on the host. Rows are packed ones.
class CrfPosterior {
 public:
  explicit CrfPosterior(const CrfScores& scores);

  double marginal(int64_t row, int64_t tag) const { return marginals_[(row * tags_) + tag]; }
  /// Of `previous` at the row before, which is in the same sequence, given `tag` at `row`.
  double before(int64_t row, int64_t previous, int64_t tag) const;

 private:
  int64_t tags_;
  std::vector<float> transitions_;
  std::vector<float> marginals_;  ///< These three are as in cpu::ChainPosteriors.
  std::vector<double> totals_;
  std::vector<double> arrivals_;
};

/// `crf_loss` and `crf_best_paths` in plain ATen: what other devices run, and the oracle in tests.
Tensor reference_crf_loss(const CrfScores& scores, const Tensor& tags);
Tensor reference_crf_best_paths(const CrfScores& scores);

}  // namespace lockstep
