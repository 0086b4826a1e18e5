#include "ops/positions/buckets.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

/// The logarithm of `distance` over `near`, to the base of `far` over `near`. It is rounded to fp32 at each step, as
/// the models' makers did, since that decides the bucket of a distance on a boundary.
float log_fraction(int64_t distance, int64_t near, int64_t far) {
  const auto log_of = [near](int64_t length) {
    return static_cast<float>(std::log(static_cast<double>(static_cast<float>(length) / static_cast<float>(near))));
  };
  return log_of(distance) / log_of(far);
}

}  // namespace

int64_t t5_bucket(int64_t distance, int64_t count, int64_t reach) {
  const int64_t side = count / 2;
  const int64_t near = side / 2;
  int64_t bucket = std::abs(distance);
  if (bucket >= near)
    bucket = near + static_cast<int64_t>(log_fraction(bucket, near, reach) * static_cast<float>(side - near));
  return std::min(bucket, side - 1) + (distance > 0 ? side : 0);
}

int64_t deberta_bucket(int64_t distance, int64_t count, int64_t reach, bool logarithmic) {
  const int64_t side = count / 2;
  const int64_t near = side / 2;
  int64_t steps = std::abs(distance);
  if (logarithmic && steps > near)
    steps = near + static_cast<int64_t>(std::ceil(log_fraction(steps, near, reach - 1) * static_cast<float>(near - 1)));
  return std::clamp<int64_t>(distance > 0 ? side - steps : side + steps, 0, count - 1);
}

}  // namespace lockstep
