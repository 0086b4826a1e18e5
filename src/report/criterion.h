#pragma once

#include <cmath>
#include <string>

#include "io/json.h"

namespace lockstep {

/// A metric that can pick the best model.
struct Criterion {
  std::string name;
  bool lower_is_better = false;

  /// The higher, the better. A metric that is no number, such as 0 / 0, loses to any that is.
  double merit(double value) const { return std::isnan(value) ? -HUGE_VAL : lower_is_better ? -value : value; }
  /// Of this metric among `metrics`. A checkpoint holds NaN as null.
  double merit_of(const Json& metrics) const {
    const Json& value = metrics.at(name);
    return merit(value.is_number() ? value.get<double>() : NAN);
  }
};

}  // namespace lockstep
