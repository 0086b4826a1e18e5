#pragma once

#include <set>

#include "base/log.h"
#include "ops/cuda/operations.h"

namespace lockstep::cuda {

/// The tuned forms that match their references on `device`, on small inputs, in fp32 and in `precision`. Warns of each
/// one that does not.
std::set<Form> check_forms(at::Device device, at::ScalarType precision, const Log& log);

}  // namespace lockstep::cuda
