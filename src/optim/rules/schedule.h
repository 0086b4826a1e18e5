#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/log.h"
#include "options/settings.h"

namespace lockstep {

/// What the learning rate is multiplied by at each update.
class Schedule {
 public:
  /// Reads `lr_schedule` and `warmup`, and settles the latter. Throws an InputError if they make no schedule.
  Schedule(Settings& settings, int64_t steps);

  /// `update` counts from 0, so a run that warms up starts with a rate of 0.
  double factor(int64_t update) const;
  /// Prints the schedule for a peak rate, with a warning if the run ends before the warm-up does.
  void describe(double rate, const Log& log) const;

 private:
  struct Knot {
    int64_t update;
    double factor;
  };
  static std::vector<Knot> parse_knots(std::string text);

  std::vector<Knot> knots_;  ///< Ascending from update 0. The factor is constant after the last.
  bool cosine_ = false;      ///< The decay follows half a cosine.
  int64_t steps_;
};

}  // namespace lockstep
