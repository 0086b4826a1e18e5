#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace lockstep {

/// A flat hash table whose keys are pairs of numbers that are not negative.
template <typename Value>
class PairTable {
 public:
  /// Adds the key, with a default value, if it is new. The reference holds until the next call.
  Value& at(int32_t first, int32_t second) {
    if (2 * (size_ + 1) > slots_.size()) grow();
    const uint64_t key = key_of(first, second);
    Slot& slot = slots_[probe(key)];
    if (std::exchange(slot.key, key) == kEmpty) ++size_;
    return slot.value;
  }

  const Value* find(int32_t first, int32_t second) const {
    const Slot& slot = slots_[probe(key_of(first, second))];
    return slot.key == kEmpty ? nullptr : &slot.value;
  }

 private:
  static constexpr uint64_t kEmpty = UINT64_MAX;

  struct Slot {
    uint64_t key = kEmpty;
    Value value{};
  };

  static uint64_t key_of(int32_t first, int32_t second) {
    return (static_cast<uint64_t>(first) << 32) | static_cast<uint64_t>(second);
  }

  /// The slot that holds a key, or else the empty one where it would go.
  size_t probe(uint64_t key) const {
    size_t at = ((key ^ (key >> 29)) * 0x9E3779B97F4A7C15) >> (64 - std::countr_zero(slots_.size()));
    while (slots_[at].key != key && slots_[at].key != kEmpty) at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.key != kEmpty) slots_[probe(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(2);  ///< A power of two, at most half of them taken.
  size_t size_ = 0;
};

}  // namespace lockstep
