#pragma once

#include <cstdint>
#include <functional>

#include "text/tagging/tag_scheme.h"

namespace lockstep {

/// A distribution over one sentence's tags, in which each depends on its neighbours alone. Steps count units.
struct TagPosterior {
  int32_t length = 0;
  /// The probability of `tag` at `step`.
  std::function<double(int32_t step, int32_t tag)> marginal;
  /// The probability of `previous` at `step` - 1, given `tag` at `step`.
  std::function<double(int32_t step, int32_t previous, int32_t tag)> before;
};

/// The total probability of the sequences of tags that `tags.decode` finds just this entity in, among any others.
double entity_probability(const Entity& entity, const TagSet& tags, const TagPosterior& posterior);

}  // namespace lockstep
