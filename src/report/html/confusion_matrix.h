#pragma once

#include <string>
#include <vector>

#include "report/review.h"

namespace lockstep {

/// An SVG drawing with a row for each of `names` as expected, and a column for each as predicted. A cell is shaded by
/// its share of the row.
std::string draw_confusion(const Review::Confusion& confusion, const std::vector<std::string>& names);

/// A name of a `Review::Confusion`, as HTML.
std::string class_html(std::string_view name);

}  // namespace lockstep
