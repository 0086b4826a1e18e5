#pragma once

#include <string>

#include "report/review.h"

namespace lockstep {

/// The report's sections on results by class, confusions and mistakes, as far as `review` has them.
std::string review_sections(const Review& review);

}  // namespace lockstep
