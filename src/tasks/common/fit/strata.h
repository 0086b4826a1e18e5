#pragma once

#include <span>
#include <vector>

#include "base/random.h"
#include "tasks/common/labels.h"
#include "train/context.h"

namespace lockstep {

/// The examples of each class, shuffled. One with several labels counts under its rarest, and a regression's are all
/// of one stratum.
std::vector<std::vector<int64_t>> shuffled_strata(std::span<const Target> targets, const Random& random);

/// Which of `targets` `--valid-fraction` holds out: as near that fraction of each class as whole numbers allow, but
/// never a class's last example. Throws an InputError if that would leave nothing to train on.
std::vector<bool> held_out_by_class(std::span<const Target> targets, const Context& context);

}  // namespace lockstep
