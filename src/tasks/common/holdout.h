#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace lockstep {

/// Which of `count` examples `--valid-fraction` holds out: a function of the seed. Throws an InputError if that would
/// leave nothing to train on.
std::vector<bool> held_out(int64_t count, double fraction, int64_t seed);

/// Removes the `chosen` from `examples`, and returns them. Both keep their order.
template <typename T>
std::vector<T> hold_out(std::vector<T>& examples, const std::vector<bool>& chosen) {
  std::vector<T> kept;
  std::vector<T> removed;
  for (size_t i = 0; i < examples.size(); ++i) (chosen[i] ? removed : kept).push_back(std::move(examples[i]));
  examples = std::move(kept);
  return removed;
}

template <typename T>
std::vector<T> hold_out(std::vector<T>& examples, double fraction, int64_t seed) {
  return hold_out(examples, held_out(std::ssize(examples), fraction, seed));
}

}  // namespace lockstep
