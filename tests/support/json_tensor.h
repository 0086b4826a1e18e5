#pragma once

#include <cmath>
#include <vector>

#include "io/json.h"
#include "ops/tensor.h"

namespace lockstep::test {

/// Nested lists of numbers as an fp32 tensor. A null is minus infinity.
inline Tensor json_tensor(const Json& values) {
  if (!values.is_array()) return at::scalar_tensor(values.is_null() ? -HUGE_VAL : values.get<double>(), at::kFloat);
  std::vector<Tensor> parts;
  for (const Json& value : values) parts.push_back(json_tensor(value));
  return at::stack(parts);
}

}  // namespace lockstep::test
