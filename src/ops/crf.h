#pragma once

#include <cstdint>
#include <span>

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

/// The same in plain ATen: what other devices run, and the oracle in tests.
Tensor reference_crf_loss(const CrfScores& scores, const Tensor& tags);
Tensor reference_crf_best_paths(const CrfScores& scores);

}  // namespace lockstep
