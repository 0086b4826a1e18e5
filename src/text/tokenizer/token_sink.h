#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "text/tokenizer/encoding.h"

namespace lockstep {

/// Which of a text's tokens are wanted.
struct Wanted {
  size_t most = std::numeric_limits<size_t>::max();
  /// The last ones, rather than the first. The whole text is then read, and so all its tokens are counted.
  bool last = false;
};

struct TokenCount {
  size_t tokens = 0;
  bool is_exact = true;  ///< If not, the text has at least so many, which is more than were wanted.
};

/// Appends the wanted tokens of one text to `ids`, and to `offsets` if that is given.
class TokenSink {
 public:
  TokenSink(const Wanted& wanted, std::vector<int32_t>& ids, std::vector<Span>* offsets)
      : wanted_(wanted), ids_(ids), offsets_(offsets), first_(ids.size()) {}

  bool wants_offsets() const { return offsets_ != nullptr; }
  /// How many tokens have come so far.
  size_t count() const { return held() + dropped_; }

  void add(int32_t id) { ids_.push_back(id); }
  /// One after each id, if they are wanted.
  void add_offsets(Span span) { offsets_->push_back(span); }

  /// Whether the rest of the text can be passed over. Call it between words.
  bool stops() {
    if (wanted_.last && held() / 2 > wanted_.most) drop_unwanted();
    stopped_ = !wanted_.last && held() > wanted_.most;
    return stopped_;
  }

  TokenCount finish() {
    if (held() > wanted_.most) drop_unwanted();
    return {count(), !stopped_};
  }

 private:
  size_t held() const { return ids_.size() - first_; }

  void drop_unwanted() {
    const auto excess = static_cast<ptrdiff_t>(held() - wanted_.most);
    dropped_ += excess;
    const auto drop = [excess, from_end = wanted_.last ? static_cast<ptrdiff_t>(held()) : excess](auto& values) {
      values.erase(values.end() - from_end, values.end() - from_end + excess);
    };
    drop(ids_);
    if (offsets_ != nullptr) drop(*offsets_);
  }

  Wanted wanted_;
  std::vector<int32_t>& ids_;
  std::vector<Span>* offsets_;
  size_t first_;  ///< Of this text's tokens, in `ids_`.
  size_t dropped_ = 0;
  bool stopped_ = false;
};

}  // namespace lockstep
