#pragma once

#include <cstdint>

namespace lockstep::dropout_hash {

constexpr uint32_t kStride = 0x9E3779B1;
constexpr uint32_t kFirstFactor = 0x7FEB352D;
constexpr uint32_t kSecondFactor = 0x846CA68B;

/// Attention's element for (head, key position) is `head * kHeadStride + position`.
constexpr uint32_t kHeadStride = 1U << 20;

/// The draw for one element of the row whose key is `row`. It needs only 32-bit lanes, so every form of dropout can
/// compute it on the fly and agree with every other.
constexpr uint32_t draw(uint64_t row, uint32_t element) {
  uint32_t x = (element * kStride) + static_cast<uint32_t>(row);
  x = ((x ^ (x >> 16)) * kFirstFactor) ^ static_cast<uint32_t>(row >> 32);
  return (x ^ (x >> 15)) * kSecondFactor;
}

/// An element is dropped when its draw is below this.
constexpr uint32_t threshold(float rate) { return static_cast<uint32_t>(static_cast<double>(rate) * 0x1p32); }

}  // namespace lockstep::dropout_hash
