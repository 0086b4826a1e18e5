#pragma once

#include <vector>

#include "optim/dense_parameters.h"
#include "train/batches.h"
#include "train/evaluation.h"
#include "train/profile/profile.h"

namespace lockstep {

/// What one update leaves on the device, until something needs to read it.
struct StepReport {
  int64_t step = 0;
  int64_t targets = 0;  ///< Over all workers, as are the next two.
  int64_t tokens = 0;
  double weight = 0;  ///< Of the targets.
  Totals totals;
  Tensor gradient_norm;  ///< Before clipping.
};

/// Turns a share into an update of a task's parameters.
class Stepper {
 public:
  /// `profile` may be null.
  Stepper(Task& task, const OptimizerOptions& options, const Compute& compute, const Group& group, Profile* profile);

  StepReport update(int64_t step, const Share& share, double rate_factor);

  std::span<ParameterSet* const> parameter_sets() const { return sets_; }

 private:
  Totals accumulate_gradients(const Share& share, double weight);
  Tensor reduce_gradients();
  Tensor clipping_scale(const Tensor& norm) const;

  Task& task_;
  Group group_;
  Profile* profile_;
  double clip_norm_;
  DenseParameters dense_;
  std::vector<ParameterSet*> sets_;
};

}  // namespace lockstep
