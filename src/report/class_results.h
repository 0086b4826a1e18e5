#pragma once

#include <string>
#include <vector>

#include "base/statistics.h"
#include "report/review.h"

namespace lockstep {

/// How a model did on one class, label or entity type.
struct ClassResult {
  std::string name;
  Matches matches;

  double errors() const { return matches.actual + matches.predicted - (2 * matches.both); }
};

/// Those that were expected or predicted at least once, by name. Numbers go by value, so that 10 follows 9.
std::vector<ClassResult> results_by_class(const Review::Confusion& confusion);

/// The lowest F1 first; among equals, the most errors.
std::vector<ClassResult> worst_first(std::vector<ClassResult> results);

/// `evaluate`'s `by_class`: the precision, recall, F1 and support of each. Null unless the review is of classes or
/// labels.
Json metrics_by_class(const Review& review);

}  // namespace lockstep
