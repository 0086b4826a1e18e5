#pragma once

#include <algorithm>
#include <cmath>

#include "ops/exact/grid.h"

namespace lockstep {

/// Keeps the Grid near the size of the gradients, whatever the scale of the loss. Each update tries a grid that follows
/// the earlier norms, and is summed again if its own norm shows that this was too fine or too coarse. All of that
/// follows from norms that are the same on any layout.
class GridRange {
 public:
  /// `remembered` is an earlier update's `settle`, or 0 if there has been no gradient yet.
  explicit GridRange(double remembered)
      : remembered_(remembered), reference_(remembered > 0 ? remembered : kUsualNorm) {}

  double reference() const { return reference_; }

  /// Whether to sum again, with the new `reference`. A gradient that is not finite on the coarsest grid is really so.
  bool adapt_to(double norm) {
    const double before = reference_;
    if (!(norm <= reference_ * kHeadroom)) {
      overflowed_ = true;
      reference_ = std::isfinite(norm) ? norm : reference_ * kLeap;
    } else if (!overflowed_ && norm < reference_ / kLeap && (norm > 0 || remembered_ == 0)) {
      reference_ = norm > 0 ? norm : reference_ / (kLeap * kLeap);
    }
    reference_ = std::clamp(reference_, Grid::kFinest, Grid::kCoarsest);
    return reference_ != before;
  }

  /// What to remember once `norm` is accepted: a maximum that decays, since norms swing from step to step.
  double settle(double norm) const {
    if (!(norm > 0) || !std::isfinite(norm)) return remembered_;
    const double earlier = overflowed_ ? remembered_ * 4 : std::min(remembered_, reference_) * kDecay;
    return std::clamp(std::max(norm, earlier), Grid::kFinest, Grid::kCoarsest);
  }

 private:
  static constexpr double kUsualNorm = 4;
  static constexpr double kHeadroom = 64;
  static constexpr double kLeap = 0x1p16;
  static constexpr double kDecay = 0.9;

  double remembered_;
  double reference_;
  bool overflowed_ = false;
};

}  // namespace lockstep
