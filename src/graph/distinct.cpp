#include "graph/distinct.h"

#include <algorithm>
#include <bit>

namespace lockstep {

void index_distinct(std::span<int32_t> values, std::vector<int32_t>& distinct, size_t most) {
  constexpr int32_t kFree = -1;
  constexpr size_t kAhead = 16;  // Each slot is a likely cache miss, so it is asked for early.
  struct Slot {
    int32_t value = kFree;
    int32_t index = 0;
  };
  const size_t room = std::min(distinct.size() + values.size(), most);
  std::vector<Slot> slots(std::bit_ceil((room * 3 / 2) + 2));
  const size_t mask = slots.size() - 1;
  const auto home = [mask](int32_t value) { return (static_cast<uint64_t>(value) * 0x9E3779B97F4A7C15 >> 32) & mask; };
  const auto slot_for = [&](int32_t value) -> Slot& {
    size_t at = home(value);
    while (slots[at].value != kFree && slots[at].value != value) at = (at + 1) & mask;
    return slots[at];
  };

  distinct.reserve(room);
  for (int32_t index = 0; index < std::ssize(distinct); ++index) slot_for(distinct[index]) = {distinct[index], index};
  for (size_t i = 0; i < values.size(); ++i) {
    if (i + kAhead < values.size()) __builtin_prefetch(&slots[home(values[i + kAhead])]);
    Slot& slot = slot_for(values[i]);
    if (slot.value == kFree) {
      slot = {values[i], static_cast<int32_t>(distinct.size())};
      distinct.push_back(values[i]);
    }
    values[i] = slot.index;
  }
}

}  // namespace lockstep
