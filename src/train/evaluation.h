#pragma once

#include "base/exact_sum.h"
#include "base/log.h"
#include "collective/group.h"
#include "ops/compute.h"
#include "train/task.h"

namespace lockstep {

/// Adds up one worker's outcomes on its device, without waiting for it; or if `exact`, in a way that does not depend on
/// their order.
class Totals {
 public:
  explicit Totals(bool exact = false) : exact_(exact) {}

  void add(const Outcome& outcome);
  /// The sums over all workers, as [loss, the outcomes' sums...].
  std::vector<double> reduce(const Group& group) const;

 private:
  bool exact_;
  Tensor loss_;
  Tensor sums_;
  std::vector<ExactSum> exact_totals_;
};

/// From what `Totals::reduce` gives, and the count of targets behind it.
Tally make_tally(std::span<const double> totals, int64_t targets, bool training);

/// `count`, `loss` and the task's metrics over all of `examples`, each counted once, on every worker alike. It takes
/// `batch_size` examples at a time, and divides them as in training. `review`, if given, gets the outcomes' reviews.
Json evaluate(Task& task, const Examples& examples, int64_t batch_size, const Division& division,
              const Compute& compute, const Group& group, const Log& log, Review* review = nullptr);

}  // namespace lockstep
