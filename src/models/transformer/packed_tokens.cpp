#include "models/transformer/packed_tokens.h"

#include <algorithm>

namespace lockstep {

void PackedTokens::append(std::span<const int32_t> tokens, int32_t first_segment, int64_t place,
                          std::optional<int32_t> prefix) {
  const auto first = static_cast<int32_t>(rows());
  const auto length = static_cast<int32_t>(tokens.size());
  sequences.push_back({first, length, first, length, prefix.value_or(length), place});
  for (int32_t position = 0; position < length; ++position) {
    ids.push_back(tokens[position]);
    segments.push_back(position < first_segment ? 0 : 1);
    positions.push_back(position);
    identities.push_back((place << 32) + position);
  }
}

void PackedTokens::append_chunk(const PackedTokens& chunk) {
  for (AttentionSpan sequence : chunk.sequences) {
    sequence.first_query += static_cast<int32_t>(rows());
    sequence.first_key += static_cast<int32_t>(rows());
    sequences.push_back(sequence);
  }
  for (const auto field :
       {&PackedTokens::ids, &PackedTokens::segments, &PackedTokens::positions, &PackedTokens::identities})
    std::ranges::copy(chunk.*field, std::back_inserter(this->*field));
  chunks.push_back(rows());
}

Chunks PackedTokens::chunks_of(std::span<const int64_t> chosen) const {
  Chunks ends = chunks;
  for (int64_t& end : ends) end = std::ranges::lower_bound(chosen, end) - chosen.begin();
  return ends;
}

std::vector<int64_t> PackedTokens::first_rows() const {
  std::vector<int64_t> firsts;
  firsts.reserve(sequences.size());
  for (const AttentionSpan& sequence : sequences) firsts.push_back(sequence.first_query);
  return firsts;
}

std::vector<int64_t> PackedTokens::last_rows() const {
  std::vector<int64_t> lasts;
  lasts.reserve(sequences.size());
  for (const AttentionSpan& sequence : sequences) lasts.push_back(sequence.first_query + sequence.queries - 1);
  return lasts;
}

}  // namespace lockstep
