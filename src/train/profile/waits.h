#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/log.h"
#include "collective/group.h"

namespace lockstep {

/// Looks for a worker that the others wait for in nearly every step. It is the one that waits least itself.
class LateWorkerSearch {
 public:
  struct Finding {
    int worker = 0;
    double lost_share = 0;  ///< Of a step's time, which the others spend waiting for it.
  };

  explicit LateWorkerSearch(int workers) : times_last_(workers), cost_(workers) {}

  /// Takes a step's length and each worker's wait in it. Finds a worker at the end of a stretch of steps, unless it
  /// was also the last one found.
  std::optional<Finding> add_step(double seconds, std::span<const double> waits);

 private:
  int steps_ = 0;
  double seconds_ = 0;
  std::vector<int> times_last_;
  std::vector<double> cost_;  ///< How much longer than each worker the others have waited, on average.
  int last_found_ = -1;
};

/// The time that the workers spend waiting for each other. Servers, which have little else to do, don't count.
class Waits {
 public:
  /// A collective. The group's first ranks are the `workers`.
  Waits(Group group, int workers, Log log);

  /// Notes a step of this process.
  void add_step(double seconds, double waited);
  /// A collective. Returns a worker's mean wait over the steps noted since the last call, and warns of a late worker.
  double settle();

 private:
  Group group_;
  int workers_;
  Log log_;
  std::vector<std::string> hosts_;
  std::vector<double> seconds_;
  std::vector<double> waited_;
  LateWorkerSearch search_;
};

}  // namespace lockstep
