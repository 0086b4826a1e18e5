#include "tasks/common/fit/strata.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "tasks/common/holdout.h"

namespace lockstep {

std::vector<std::vector<int64_t>> shuffled_strata(std::span<const Target> targets, const Random& random) {
  std::map<int64_t, int64_t> counts;
  for (const Target& target : targets) {
    for (const int64_t index : target.classes) ++counts[index];
  }
  std::map<int64_t, std::vector<int64_t>> by_class;
  for (const int64_t example : random.permutation(std::ssize(targets))) {
    const std::vector<int64_t>& classes = targets[example].classes;
    const auto rarest = std::ranges::min_element(classes, {}, [&](int64_t index) { return counts[index]; });
    by_class[rarest != classes.end() ? *rarest : -1].push_back(example);
  }
  std::vector<std::vector<int64_t>> strata;
  strata.reserve(by_class.size());
  for (auto& [index, examples] : by_class) strata.push_back(std::move(examples));
  return strata;
}

std::vector<bool> held_out_by_class(std::span<const Target> targets, const Context& context) {
  const double fraction = *context.options.get<FileOptions>().valid_fraction;
  std::vector<bool> at_random = held_out(std::ssize(targets), fraction, context.seed());
  if (context.recipe == Recipe::plain) return at_random;

  // Rounding the running total, rather than each class's share, keeps the whole at the size of a random split.
  const double share = static_cast<double>(std::ranges::count(at_random, true)) / static_cast<double>(targets.size());
  std::vector<bool> chosen(targets.size());
  double due = 0;
  for (const std::vector<int64_t>& stratum : shuffled_strata(targets, Random(context.seed())("holdout"))) {
    const int64_t before = std::llround(due);
    due += share * static_cast<double>(stratum.size());
    const int64_t count = std::min<int64_t>(std::llround(due) - before, std::ssize(stratum) - 1);
    for (const int64_t example : std::span(stratum).first(count)) chosen[example] = true;
  }
  return std::ranges::count(chosen, true) > 0 ? chosen : at_random;
}

}  // namespace lockstep
