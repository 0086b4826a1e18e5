#include "text/tagging/entity_probability.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace lockstep {

double entity_probability(const Entity& entity, const TagSet& tags, const TagPosterior& posterior) {
  const std::span<const int32_t> own = tags.ids_of(entity.type);
  using Masses = std::vector<double>;  // One for each of `own`.
  const auto marginals = [&](int32_t step) {
    Masses masses(own.size());
    std::ranges::transform(own, masses.begin(), [&](int32_t tag) { return posterior.marginal(step, tag); });
    return masses;
  };
  // The part of the masses at `step` that continues an entity, by the tag before.
  const auto joined = [&](const Masses& masses, int32_t step) {
    Masses earlier(own.size());
    for (size_t from = 0; from < own.size(); ++from) {
      for (size_t to = 0; to < own.size(); ++to) {
        if (tags.joins(own[from], own[to])) earlier[from] += masses[to] * posterior.before(step, own[from], own[to]);
      }
    }
    return earlier;
  };
  const auto total = [](const Masses& masses) { return std::accumulate(masses.begin(), masses.end(), 0.0); };

  // Walk back from the last unit, less what goes on beyond it, to the first, less what began before it.
  Masses masses = marginals(entity.end - 1);
  if (entity.end < posterior.length)
    std::ranges::transform(masses, joined(marginals(entity.end), entity.end), masses.begin(), std::minus());
  for (int32_t step = entity.end - 1; step > entity.start; --step) masses = joined(masses, step);
  return std::clamp(total(masses) - (entity.start > 0 ? total(joined(masses, entity.start)) : 0), 0.0, 1.0);
}

}  // namespace lockstep
