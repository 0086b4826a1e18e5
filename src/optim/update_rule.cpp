#include "optim/update_rule.h"

#include <algorithm>

#include "base/error.h"
#include "ops/rows.h"

namespace lockstep {
namespace {

void adamw(Operations& operations, Parameter& parameter, std::span<const Tensor> state, const AdamStep& step) {
  operations.adamw(parameter, state[0], state[1], step);
}

/// AdamW's direction, rescaled to the size of the weights that it moves.
void lamb(Operations& operations, Parameter& parameter, std::span<const Tensor> state, const AdamStep& step) {
  const Tensor direction = adamw_direction(parameter, state[0], state[1], step);
  // Query, key and value are stored as one, but each has a trust ratio of its own.
  const std::vector<Tensor> values = parameter.value.detach().chunk(std::ssize(parameter.names));
  const std::vector<Tensor> directions = direction.chunk(std::ssize(parameter.names));
  for (size_t i = 0; i < values.size(); ++i) {
    if (parameter.decays) {
      const Tensor size = operations.squared_norm(values[i]);
      const Tensor length = operations.squared_norm(directions[i]);
      directions[i].mul_(at::where(size.gt(0).logical_and(length.gt(0)), (size / length).sqrt(), 1));
    }
    values[i].sub_(directions[i], step.rate);
  }
  parameter.refresh_rounded();
}

void sgd(Operations& /*operations*/, Parameter& parameter, std::span<const Tensor> /*state*/, const AdamStep& step) {
  const Tensor value = parameter.value.detach();
  value.sub_(take_gradient(parameter, step.gradient_scale).add_(value, step.decay), step.rate);
  parameter.refresh_rounded();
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
