#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

namespace lockstep {

/// Where the rows of each chunk end, in ascending order. Rows after the last end are padding, with a gradient of zero.
/// Empty: all rows are one chunk.
using Chunks = std::vector<int64_t>;

/// The fixed-point grid on which gradients are summed under `--exact`. A term is rounded to a whole number of units and
/// added in fp64, which holds whole numbers up to 2^53 exactly, so the order of the terms does not matter. A term so
/// large that the sum could pass that becomes infinite instead, and so shows in the gradient's norm.
struct Grid {
  /// The unit is 2^-43 of a gradient norm near `reference`.
  Grid(double reference, int64_t chunks) {
    constexpr int kPrecision = 43;
    constexpr int kBeyondFloat = 128;
    const int exponent = std::ilogb(reference) + 1;
    const int term_bits = 51 - static_cast<int>(std::bit_width(static_cast<uint64_t>(chunks - 1)));
    to_reference = std::ldexp(1.0F, -exponent);
    to_units = std::ldexp(1.0F, kPrecision - exponent);
    to_limit = std::ldexp(1.0F, kBeyondFloat - term_bits);
    to_value = std::ldexp(1.0, exponent - kPrecision + term_bits - kBeyondFloat);
  }

  /// The range of a `reference`, within which all of these are normal numbers.
  static constexpr double kFinest = 0x1p-80;
  static constexpr double kCoarsest = 0x1p80;

  float to_reference;  ///< Scales a gradient to a norm of about 1.
  float to_units;
  float to_limit;   ///< Scales units so that fp32 overflows at the largest term,
  double to_value;  ///< and this scales them back to a gradient.
};

}  // namespace lockstep
