#include "train/stepper.h"

#include <array>

namespace lockstep {

Stepper::Stepper(Task& task, const OptimizerOptions& options, const Compute& compute, const Group& group,
                 Profile* profile)
    : task_(task),
      group_(group),
      profile_(profile),
      clip_norm_(options.clip_norm),
      dense_(task.parameters(), options, compute, group),
      sets_(task.parameter_sets()) {
  sets_.insert(sets_.begin(), &dense_);
}

StepReport Stepper::update(int64_t step, const Share& share, double rate_factor) {
  std::array sums = {static_cast<double>(share.targets), static_cast<double>(share.tokens), share.weight};
  group_.all_reduce<double>(sums);
  const auto [targets, tokens, weight] = sums;

  Totals totals = accumulate_gradients(share, weight);
  const Tensor norm = reduce_gradients();
  const Update update{.step = step, .rate_factor = rate_factor, .gradient_scale = clipping_scale(norm)};
  const Profile::Section section(profile_, "optimizer");
  for (ParameterSet* set : sets_) set->apply(update);
  return {.step = step,
          .targets = std::llround(targets),
          .tokens = std::llround(tokens),
          .weight = weight,
          .totals = std::move(totals),
          .gradient_norm = norm};
}

Totals Stepper::accumulate_gradients(const Share& share, double weight) {
  const Profile::Section forward(profile_, "other operations, forward");
  task_.prepare(share.parts);
  Totals totals;
  for (const auto& batch : share.parts) {
    const Outcome outcome = task_.forward(*batch);
    totals.add(outcome);
    if (batch->targets == 0 || weight == 0) continue;
    if (batch == share.parts.back()) {
      for (ParameterSet* set : sets_) set->expect_last_backward();
    }
    const Profile::Section backward(profile_, "other operations, backward");
    // Dividing by the whole batch's weight keeps the gradient independent of how the batch was split.
    (outcome.loss / weight).backward();
  }
  return totals;
}

Tensor Stepper::reduce_gradients() {
  const Profile::Section section(profile_, "merging gradients, and their norm");
  std::vector<Tensor> squares;
  squares.reserve(sets_.size());
  for (ParameterSet* set : sets_) squares.push_back(set->reduce_gradients());
  return at::stack(squares).sum().sqrt();
}

Tensor Stepper::clipping_scale(const Tensor& norm) const {
  const Tensor scale = clip_norm_ > 0 ? (clip_norm_ / (norm + 1e-6)).clamp_max(1) : at::ones_like(norm);
  return scale.to(at::kFloat);
}

}  // namespace lockstep
