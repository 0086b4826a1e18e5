#include "base/random.h"

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "base/digest.h"

namespace lockstep {

Random Random::operator()(std::string_view purpose) const { return (*this)(Digest().add(purpose).value()); }

double Random::normal(uint64_t counter) const {
  // Box-Muller. 1 - u is never zero.
  const double radius = std::sqrt(-2 * std::log(1 - uniform(2 * counter)));
  return radius * std::cos(2 * std::numbers::pi * uniform((2 * counter) + 1));
}

std::vector<int64_t> Random::permutation(int64_t size) const {
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = size - 1; i > 0; --i) std::swap(order[i], order[below(i + 1, i)]);
  return order;
}

}  // namespace lockstep
