#include "optim/rules/update_rule.h"

#include <algorithm>

#include "base/error.h"

namespace lockstep {
namespace {

void adamw(const Compute& compute, std::span<const Slice> slices, const AdamStep& step) {
  compute.operations->adamw(slices, step);
}

/// LAMB: AdamW's direction times the trust ratio, the norm of the whole tensor over the norm of its direction.
void lamb(const Compute& compute, std::span<const Slice> slices, const AdamStep& step) {
  std::vector<Tensor> directions;
  std::vector<Tensor> squares;
  for (const Slice& slice : slices) {
    directions.push_back(adamw_direction(slice, step));
    squares.push_back(compute.operations->squared_norm(slice.value));
    squares.push_back(compute.operations->squared_norm(directions.back()));
  }
  const Tensor sums = compute.collectives->sum(at::stack(squares)).view({-1, 2});
  const Tensor trust = at::where(sums.gt(0).all(1), (sums.select(1, 0) / sums.select(1, 1)).sqrt(), 1);
  for (int64_t i = 0; const Slice& slice : slices) {
    if (slice.decays) directions[i].mul_(trust[i]);
    slice.value.sub_(directions[i++], step.rate_of(slice));
    slice.refresh_bf16_copy();
  }
}

void sgd(const Compute& /*compute*/, std::span<const Slice> slices, const AdamStep& step) {
  for (const Slice& slice : slices) {
    const Tensor direction = slice.take_gradient(step.gradient_scale).add_(slice.value, step.decay_of(slice));
    slice.value.sub_(direction, step.rate_of(slice));
    slice.refresh_bf16_copy();
  }
}

}  // namespace

const UpdateRule& update_rule(std::string_view name) {
  static const std::vector<UpdateRule> rules = {
      {"adamw", {"first_moment", "second_moment"}, adamw},
      {"lamb", {"first_moment", "second_moment"}, lamb},
      {"sgd", {}, sgd},
  };
  const auto rule = std::ranges::find(rules, name, &UpdateRule::name);
  if (rule == rules.end()) reject("--optimizer: there is none named {}", quote(name));
  return *rule;
}

}  // namespace lockstep
