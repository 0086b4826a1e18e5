#include "text/tokenizer/vocabulary.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

/// Returns whether there was a `##` to remove.
bool remove_continuation(std::string_view& token) {
  if (!token.starts_with(Vocabulary::kContinuation)) return false;
  token.remove_prefix(Vocabulary::kContinuation.size());
  return true;
}

}  // namespace

Vocabulary::Vocabulary(const std::vector<std::string_view>& tokens) : slots_(std::bit_ceil((2 * tokens.size()) + 1)) {
  starts_.reserve(tokens.size() + 1);
  for (std::string_view token : tokens) {
    text_ += token;
    starts_.push_back(text_.size());
    const bool continuation = remove_continuation(token);
    uint32_t check = 0;
    const size_t slot = probe(token, continuation, check);
    slots_[slot] = {check, size() - 1};
    longest_ = std::max(longest_, token.size());
  }
}

size_t Vocabulary::probe(std::string_view piece, bool continuation, uint32_t& check) const {
  const uint64_t hash = std::hash<std::string_view>()(piece) ^ (continuation ? ~uint64_t{0} : 0);
  // The lowest bit tells the two kinds of piece apart, so that equal checks mean equal prefixes.
  check = (static_cast<uint32_t>(hash >> 32) << 1) | (continuation ? 1 : 0);
  const size_t prefix = continuation ? kContinuation.size() : 0;
  for (size_t at = hash;; ++at) {
    at &= slots_.size() - 1;
    const Slot& slot = slots_[at];
    if (slot.id < 0 || (slot.check == check && token(slot.id).substr(prefix) == piece)) return at;
  }
}

std::optional<int32_t> Vocabulary::find(std::string_view token) const {
  const bool continuation = remove_continuation(token);
  uint32_t check = 0;
  const int32_t id = slots_[probe(token, continuation, check)].id;
  return id < 0 ? std::nullopt : std::optional(id);
}

std::optional<Vocabulary::Piece> Vocabulary::longest_piece(std::string_view text, bool continuation) const {
  for (size_t end = std::min(text.size(), longest_); end > 0; --end) {
    if (end < text.size() && is_continuation_byte(text[end])) continue;
    uint32_t check = 0;
    const int32_t id = slots_[probe(text.substr(0, end), continuation, check)].id;
    if (id >= 0) return Piece{id, end};
  }
  return std::nullopt;
}

}  // namespace lockstep
