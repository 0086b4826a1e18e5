#include "tasks/common/holdout.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/random.h"

namespace lockstep {

std::vector<bool> held_out(int64_t count, double fraction, int64_t seed) {
  const int64_t held = std::max<int64_t>(1, std::llround(fraction * static_cast<double>(count)));
  if (held >= count) {
    reject("--valid-fraction {}: that leaves none of the {} to train on", fraction, count_of(count, "example"));
  }
  const std::vector<int64_t> order = Random(seed)("holdout").permutation(count);
  std::vector<bool> chosen(count);
  for (int64_t i = 0; i < held; ++i) chosen[order[i]] = true;
  return chosen;
}

}  // namespace lockstep
