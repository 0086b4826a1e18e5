#pragma once

#include <string>

#include "data/label_checks.h"
#include "report/review.h"

namespace lockstep {

/// The report's sections on results by class, confusions and mistakes, as far as `review` has them. `training`
/// may be empty.
std::string review_sections(const Review& review, const LabelCounts& training);

}  // namespace lockstep
