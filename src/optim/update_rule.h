#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/operations.h"

namespace lockstep {

/// An optimizer, as it treats one parameter.
struct UpdateRule {
  std::string_view name;
  /// The names of its tensors of state. Each has the parameter's shape, and starts at zero.
  std::vector<std::string_view> state;
  /// Updates the parameter, its bf16 copy and its state, and clears its gradient.
  void (*apply)(Operations& operations, Parameter& parameter, std::span<const Tensor> state, const AdamStep& step);
};

/// `name` is one of the choices of `--optimizer`.
const UpdateRule& update_rule(std::string_view name);

}  // namespace lockstep
