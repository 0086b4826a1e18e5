#pragma once

#include "ops/cuda/kernels/elements.h"

// The CRF, a team to a sequence and a lane to a tag. It computes in fp64, since a long path's score dwarfs its terms.
namespace lockstep::cuda {

/// See CrfScores in ops/crf.h.
struct Chains {
  const float* emissions = nullptr;
  const float* transitions = nullptr;
  const float* first = nullptr;
  const float* last = nullptr;
  const int64_t* offsets = nullptr;  ///< [sequences + 1]; sequence i is rows [offsets[i], offsets[i + 1])
  int64_t sequences = 0;
  int64_t tags = 0;

  LOCKSTEP_HOST_DEVICE int64_t cell(int64_t row, int64_t tag) const { return (row * tags) + tag; }
  LOCKSTEP_HOST_DEVICE double emission(int64_t row, int64_t tag) const { return emissions[cell(row, tag)]; }
  LOCKSTEP_HOST_DEVICE double move(int64_t from, int64_t to) const { return transitions[cell(from, to)]; }

  /// The first tag with the highest `score(tag)`.
  template <typename Score>
  LOCKSTEP_HOST_DEVICE int64_t best_tag(const Score& score) const {
    int64_t best = 0;
    double highest = score(0);
    for (int64_t tag = 1; tag < tags; ++tag) {
      const double candidate = score(tag);
      if (candidate <= highest) continue;
      best = tag;
      highest = candidate;
    }
    return best;
  }

  template <typename Score>
  LOCKSTEP_HOST_DEVICE double log_sum_exp(const Score& score) const {
    const double highest = score(best_tag(score));
    double sum = 0;
    for (int64_t tag = 0; tag < tags; ++tag) sum += exp(score(tag) - highest);
    return highest + log(sum);
  }
};

/// Each sequence's negative log-likelihood and, where there is room for them, its gradients.
struct ChainLoss {
  Chains chains;
  const int64_t* wanted = nullptr;        ///< [rows]
  double* before = nullptr;               ///< [rows, tags], scratch: the paths up to a cell, with its emission
  double* after = nullptr;                ///< [rows, tags], scratch: the paths on from it
  double* losses = nullptr;               ///< [sequences]
  float* emission_gradient = nullptr;     ///< [rows, tags]; optional
  float* transition_gradients = nullptr;  ///< [sequences, tags, tags]; given with the former

  int64_t teams() const { return chains.sequences; }

  template <typename Team>
  LOCKSTEP_HOST_DEVICE void operator()(const Team& team, int64_t sequence) const {
    const int64_t begin = chains.offsets[sequence];
    const int64_t end = chains.offsets[sequence + 1];
    sum_forwards(team, begin, end);
    const double total =
        chains.log_sum_exp([&](int64_t tag) { return before[chains.cell(end - 1, tag)] + chains.last[tag]; });
    const double loss = total - wanted_score(team, begin, end);
    if (team.lane == 0) losses[sequence] = loss;
    if (emission_gradient == nullptr) return;

    sum_backwards(team, begin, end);
    for (int64_t cell = chains.cell(begin, 0) + team.lane; cell < chains.cell(end, 0); cell += team.size) {
      const double count = wanted[cell / chains.tags] == cell % chains.tags ? 1 : 0;
      emission_gradient[cell] = static_cast<float>(exp(before[cell] + after[cell] - total) - count);
    }
    const int64_t moves = chains.tags * chains.tags;
    for (int64_t move = team.lane; move < moves; move += team.size) {
      transition_gradients[(sequence * moves) + move] =
          static_cast<float>(excess_moves(move / chains.tags, move % chains.tags, begin, end, total));
    }
  }

  template <typename Team>
  LOCKSTEP_HOST_DEVICE void sum_forwards(const Team& team, int64_t begin, int64_t end) const {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t to = team.lane; to < chains.tags; to += team.size) {
        const auto via = [&](int64_t from) { return before[chains.cell(row - 1, from)] + chains.move(from, to); };
        before[chains.cell(row, to)] =
            chains.emission(row, to) + (row == begin ? chains.first[to] : chains.log_sum_exp(via));
      }
      team.sync();
    }
  }

  template <typename Team>
  LOCKSTEP_HOST_DEVICE void sum_backwards(const Team& team, int64_t begin, int64_t end) const {
    for (int64_t row = end - 1; row >= begin; --row) {
      for (int64_t from = team.lane; from < chains.tags; from += team.size) {
        const auto via = [&](int64_t to) { return onwards(row, from, to); };
        after[chains.cell(row, from)] = row == end - 1 ? chains.last[from] : chains.log_sum_exp(via);
      }
      team.sync();
    }
  }

  /// The log-sum-exp of the scores of the paths that leave `row` by this transition.
  LOCKSTEP_HOST_DEVICE double onwards(int64_t row, int64_t from, int64_t to) const {
    return chains.move(from, to) + chains.emission(row + 1, to) + after[chains.cell(row + 1, to)];
  }

  template <typename Team>
  LOCKSTEP_HOST_DEVICE double wanted_score(const Team& team, int64_t begin, int64_t end) const {
    double score = 0;
    for (int64_t row = begin + team.lane; row < end; row += team.size) {
      score += chains.emission(row, wanted[row]);
      score += row == begin ? chains.first[wanted[row]] : chains.move(wanted[row - 1], wanted[row]);
    }
    return team.sum(score) + chains.last[wanted[end - 1]];
  }

  /// A transition's gradient: its expected count under the model, less its count in the true path.
  LOCKSTEP_HOST_DEVICE double excess_moves(int64_t from, int64_t to, int64_t begin, int64_t end, double total) const {
    double excess = 0;
    for (int64_t row = begin; row + 1 < end; ++row) {
      excess += exp(before[chains.cell(row, from)] + onwards(row, from, to) - total);
      excess -= wanted[row] == from && wanted[row + 1] == to ? 1 : 0;
    }
    return excess;
  }
};

/// Viterbi.
struct BestChains {
  Chains chains;
  double* best = nullptr;   ///< [rows, tags], scratch: the score of the best path up to a cell
  int64_t* path = nullptr;  ///< [rows]

  int64_t teams() const { return chains.sequences; }

  template <typename Team>
  LOCKSTEP_HOST_DEVICE void operator()(const Team& team, int64_t sequence) const {
    const int64_t begin = chains.offsets[sequence];
    const int64_t end = chains.offsets[sequence + 1];
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t to = team.lane; to < chains.tags; to += team.size) {
        const double way = row == begin ? chains.first[to] : arrival(row, best_source(row, to), to);
        best[chains.cell(row, to)] = way + chains.emission(row, to);
      }
      team.sync();
    }
    if (team.lane != 0) return;
    path[end - 1] = chains.best_tag([&](int64_t tag) { return best[chains.cell(end - 1, tag)] + chains.last[tag]; });
    for (int64_t row = end - 1; row > begin; --row) path[row - 1] = best_source(row, path[row]);
  }

  LOCKSTEP_HOST_DEVICE double arrival(int64_t row, int64_t from, int64_t to) const {
    return best[chains.cell(row - 1, from)] + chains.move(from, to);
  }

  LOCKSTEP_HOST_DEVICE int64_t best_source(int64_t row, int64_t to) const {
    return chains.best_tag([&](int64_t from) { return arrival(row, from, to); });
  }
};

}  // namespace lockstep::cuda
