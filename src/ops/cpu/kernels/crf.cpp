#include "ops/cpu/kernels/crf.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "ops/cpu/kernels/parallel.h"

namespace lockstep::cpu {
namespace {

/// A row-major matrix of zeros.
class Table {
 public:
  Table(int64_t rows, int64_t columns) : columns_(columns), values_(rows * columns) {}
  std::span<double> operator[](int64_t row) { return std::span(values_).subspan(row * columns_, columns_); }
  std::span<const double> operator[](int64_t row) const { return std::span(values_).subspan(row * columns_, columns_); }

 private:
  int64_t columns_;
  std::vector<double> values_;
};

/// Replaces scores with their softmax, and returns the log of the sum of their exponentials.
double normalize(std::span<double> scores) {
  const double peak = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) {
    score = std::exp(score - peak);
    sum += score;
  }
  for (double& score : scores) score /= sum;
  return peak + std::log(sum);
}

/// The transitions as [to][from], so that those into one tag are contiguous.
struct Arrivals {
  Table scores;
  Table shares;                ///< The softmax of each row.
  std::vector<double> scales;  ///< The log-sum-exp of each row.

  explicit Arrivals(const Chains& chains)
      : scores(std::ssize(chains.first), std::ssize(chains.first)), shares(scores), scales(chains.first.size()) {
    const int64_t tags = std::ssize(scales);
    for (int64_t to = 0; to < tags; ++to) {
      for (int64_t from = 0; from < tags; ++from)
        shares[to][from] = scores[to][from] = chains.transitions[(from * tags) + to];
      scales[to] = normalize(shares[to]);
    }
  }
};

/// One sequence of the packed ones.
struct Chain {
  const Chains& all;
  int64_t first_row;
  int64_t length;
  int64_t tags;

  Chain(const Chains& chains, int64_t index)
      : all(chains),
        first_row(chains.offsets[index]),
        length(chains.offsets[index + 1] - first_row),
        tags(std::ssize(chains.first)) {}

  int64_t cell(int64_t step, int64_t tag) const { return ((first_row + step) * tags) + tag; }
  /// The emission, with the score of starting or ending there.
  double score(int64_t step, int64_t tag) const {
    return double{all.emissions[cell(step, tag)]} + (step == 0 ? all.first[tag] : 0) +
           (step + 1 == length ? all.last[tag] : 0);
  }
};

/// The forward algorithm and its derivative. The forward variables and the transitions are both kept as softmaxes, so
/// that a step costs a multiply-add for each pair of tags, and an exponential only for each tag.
class Lattice {
 public:
  Lattice(const Chain& chain, const Arrivals& arrivals)
      : chain_(chain),
        arrivals_(arrivals),
        totals_(chain.length, chain.tags),
        shares_(totals_),
        sums_(totals_),
        ways_(chain.tags) {}

  /// The log of the sum over all paths.
  double forward() {
    double scale = 0;
    for (int64_t step = 0; step < chain_.length; ++step) {
      for (int64_t tag = 0; tag < chain_.tags; ++tag) {
        shares_[step][tag] = totals_[step][tag] = chain_.score(step, tag) + (step > 0 ? arrive(step, tag, scale) : 0);
      }
      scale = normalize(shares_[step]);
    }
    return scale;
  }

  /// Writes the probability of each tag at each step, and adds that of each transition to `moves`, [to][from].
  void backward(std::span<float> emissions, Table& moves) {
    const std::span<const double> at_end = shares_[chain_.length - 1];
    std::vector<double> here(at_end.begin(), at_end.end());
    std::vector<double> before(chain_.tags);
    for (int64_t step = chain_.length - 1; step >= 0; --step) {
      std::ranges::fill(before, 0);
      for (int64_t tag = 0; tag < chain_.tags; ++tag) {
        emissions[chain_.cell(step, tag)] = static_cast<float>(here[tag]);
        if (step > 0) hand_back(step, tag, here[tag], before, moves[tag]);
      }
      here.swap(before);
    }
  }

  double total(int64_t step, int64_t tag) const { return totals_[step][tag]; }

 private:
  /// A scaled sum below this may have underflowed, as when every likely previous tag has a forbidden transition.
  static constexpr double kSmallestSum = 1e-200;

  /// The log-sum-exp over the transitions into `tag`. `scale` is the log-sum-exp of the previous step's totals.
  double arrive(int64_t step, int64_t tag, double scale) {
    const double* from = shares_[step - 1].data();
    const double* move = arrivals_.shares[tag].data();
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < chain_.tags; ++i) sum += from[i] * move[i];
    sums_[step][tag] = sum;
    return sum < kSmallestSum ? arrive_by_logs(step, tag) : scale + arrivals_.scales[tag] + std::log(sum);
  }

  /// The same in log space, which is slower and can't underflow. Leaves each transition's probability in `ways_`.
  double arrive_by_logs(int64_t step, int64_t tag) {
    std::ranges::transform(totals_[step - 1], arrivals_.scores[tag], ways_.begin(), std::plus());
    return normalize(ways_);
  }

  /// Divides the `probability` of being at `tag` among the transitions into it.
  void hand_back(int64_t step, int64_t tag, double probability, std::span<double> before, std::span<double> moves) {
    const double sum = sums_[step][tag];
    if (sum < kSmallestSum) {
      arrive_by_logs(step, tag);
    } else {
      const double* from = shares_[step - 1].data();
      const double* move = arrivals_.shares[tag].data();
      probability /= sum;
#pragma omp simd
      for (int64_t i = 0; i < chain_.tags; ++i) ways_[i] = from[i] * move[i];
    }
#pragma omp simd
    for (int64_t i = 0; i < chain_.tags; ++i) {
      before[i] += probability * ways_[i];
      moves[i] += probability * ways_[i];
    }
  }

  const Chain& chain_;
  const Arrivals& arrivals_;
  Table totals_;  ///< [step][tag]: the log of the sum over the paths that end there
  Table shares_;  ///< The softmax of each step's totals.
  Table sums_;    ///< The scaled sum over the transitions into each tag.
  std::vector<double> ways_;
};

double path_score(const Chain& chain, const Arrivals& arrivals, std::span<const int64_t> path) {
  double score = chain.score(0, path[0]);
  for (int64_t step = 1; step < chain.length; ++step) {
    score += arrivals.scores[path[step]][path[step - 1]] + chain.score(step, path[step]);
  }
  return score;
}

void subtract_path(const Chain& chain, std::span<const int64_t> path, std::span<float> emissions, Table& moves) {
  for (int64_t step = 0; step < chain.length; ++step) {
    emissions[chain.cell(step, path[step])] -= 1;
    if (step > 0) moves[path[step]][path[step - 1]] -= 1;
  }
}

double best_way_in(std::span<const double> before, std::span<const double> moves) {
  double best = std::numeric_limits<double>::lowest();
#pragma omp simd reduction(max : best)
  for (size_t i = 0; i < before.size(); ++i) best = std::max(best, before[i] + moves[i]);
  return best;
}

void viterbi(const Chain& chain, const Arrivals& arrivals, std::span<int64_t> path) {
  Table best(chain.length, chain.tags);
  for (int64_t step = 0; step < chain.length; ++step) {
    for (int64_t tag = 0; tag < chain.tags; ++tag) {
      best[step][tag] = chain.score(step, tag) + (step > 0 ? best_way_in(best[step - 1], arrivals.scores[tag]) : 0);
    }
  }
  // Recomputing the best predecessor of the one tag on the path is cheaper than keeping all back pointers.
  for (int64_t step = chain.length - 1; step >= 0; --step) {
    const std::span<double> scores = best[step];
    if (step + 1 < chain.length)
      std::ranges::transform(scores, arrivals.scores[path[step + 1]], scores.begin(), std::plus());
    path[step] = std::ranges::max_element(scores) - scores.begin();
  }
}

}  // namespace

double chain_loss(const Chains& chains, std::span<const int64_t> tags, const ChainGradients& gradients) {
  const int64_t count = std::ssize(chains.offsets) - 1;
  const int64_t size = std::ssize(chains.first);
  const Arrivals arrivals(chains);
  std::vector<double> losses(count);
  // A table for each sequence, so that they add up in one order whichever thread took which.
  std::vector<Table> moves(gradients.transitions.empty() ? 0 : count, Table(size, size));
  parallel_items(count, [&](int64_t index) {
    const Chain chain(chains, index);
    const std::span<const int64_t> path = tags.subspan(chain.first_row, chain.length);
    Lattice lattice(chain, arrivals);
    losses[index] = lattice.forward() - path_score(chain, arrivals, path);
    if (moves.empty()) return;
    lattice.backward(gradients.emissions, moves[index]);
    subtract_path(chain, path, gradients.emissions, moves[index]);
  });
  for (int64_t cell = 0; cell < std::ssize(gradients.transitions); ++cell) {
    double sum = 0;
    for (const Table& own : moves) sum += own[cell % size][cell / size];
    gradients.transitions[cell] = static_cast<float>(sum);
  }
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

void chain_posteriors(const Chains& chains, const ChainPosteriors& posteriors) {
  const Arrivals arrivals(chains);
  parallel_items(std::ssize(chains.offsets) - 1, [&](int64_t index) {
    const Chain chain(chains, index);
    Lattice lattice(chain, arrivals);
    lattice.forward();
    Table moves(chain.tags, chain.tags);
    lattice.backward(posteriors.marginals, moves);
    for (int64_t step = 0; step < chain.length; ++step) {
      for (int64_t tag = 0; tag < chain.tags; ++tag) {
        posteriors.totals[chain.cell(step, tag)] = lattice.total(step, tag);
        posteriors.arrivals[chain.cell(step, tag)] = lattice.total(step, tag) - chain.score(step, tag);
      }
    }
  });
}

void best_chain_paths(const Chains& chains, std::span<int64_t> tags) {
  const Arrivals arrivals(chains);
  parallel_items(std::ssize(chains.offsets) - 1, [&](int64_t index) {
    const Chain chain(chains, index);
    viterbi(chain, arrivals, tags.subspan(chain.first_row, chain.length));
  });
}

}  // namespace lockstep::cpu
