#pragma once

#include <algorithm>
#include <cstdint>

namespace lockstep {

/// The rows of one sequence's queries and keys. Key j of the sequence is at position j.
struct AttentionSpan {
  int32_t first_query = 0;
  int32_t queries = 0;
  int32_t first_key = 0;
  int32_t keys = 0;
  /// Every query sees the first `prefix` keys, and beyond them those up to its own position. So `keys` is
  /// bidirectional, 0 is causal, and the length of the source is UniLM.
  int32_t prefix = 0;
  /// The sequence's index in the whole batch. Flash attention seeds its dropout from that of the first span.
  int64_t place = 0;

  bool operator==(const AttentionSpan&) const = default;

  /// How many keys, from the first, the query at `position` sees.
  int32_t visible(int64_t position) const {
    return std::min(keys, std::max(prefix, static_cast<int32_t>(position) + 1));
  }
};

}  // namespace lockstep
