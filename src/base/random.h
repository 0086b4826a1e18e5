#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lockstep {

/// A counter-based source of random numbers: every draw is a pure function of the key and a counter, so there is no
/// state to save or to drift between workers. Narrow a key to what it is for: `Random(seed)("shuffle")(epoch)`.
/// Changing this arithmetic changes what a stored checkpoint resumes to.
class Random {
 public:
  constexpr Random() : Random(0) {}
  constexpr explicit Random(uint64_t seed) : key_(mix(seed)) {}

  /// An independent source for one step, example, row or the like.
  constexpr Random operator()(uint64_t index) const { return Random(key_ ^ mix(~index)); }
  /// An independent source for a named purpose.
  Random operator()(std::string_view purpose) const;

  constexpr uint64_t bits(uint64_t counter) const { return mix(key_ + (counter * kGoldenRatio)); }
  /// In [0, 1).
  constexpr double uniform(uint64_t counter) const { return static_cast<double>(bits(counter) >> 11) * 0x1p-53; }
  /// In [0, bound).
  constexpr uint64_t below(uint64_t bound, uint64_t counter) const {
    return static_cast<uint64_t>((static_cast<__uint128_t>(bits(counter)) * bound) >> 64);
  }
  /// Standard normal.
  double normal(uint64_t counter) const;
  /// 0 to `size` - 1, shuffled.
  std::vector<int64_t> permutation(int64_t size) const;

 private:
  static constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

  /// SplitMix64's output function.
  static constexpr uint64_t mix(uint64_t x) {
    x += kGoldenRatio;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  uint64_t key_;
};

}  // namespace lockstep
