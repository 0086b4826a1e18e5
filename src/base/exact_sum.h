#pragma once

#include <array>
#include <cmath>
#include <numeric>

namespace lockstep {

/// A sum that does not depend on the order of its terms. Each term is rounded to a multiple of 2^-72 and split into
/// limbs that fp64 adds without rounding, for up to 2^30 terms and a total of up to 2^53. Limbs of several sums may be
/// added in any way, as by an all-reduce. A term that is not finite makes the value so.
struct ExactSum {
  std::array<double, 4> limbs{};

  void add(double term) {
    limbs[0] += take(term, std::rint(term));
    // Adding such a number and taking it away again rounds to a multiple of its last bit.
    limbs[1] += take(term, (term + 0x1.8p28) - 0x1.8p28);
    limbs[2] += take(term, (term + 0x1.8p4) - 0x1.8p4);
    limbs[3] += (term + 0x1.8p-20) - 0x1.8p-20;
  }

  void add(const ExactSum& other) {
    for (size_t i = 0; i < limbs.size(); ++i) limbs[i] += other.limbs[i];
  }

  double value() const { return std::accumulate(limbs.rbegin(), limbs.rend(), 0.0); }

 private:
  static double take(double& from, double part) {
    from -= part;
    return part;
  }
};

}  // namespace lockstep
