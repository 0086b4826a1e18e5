#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// A set of strings to find in text by longest match.
class Lexicon {
 public:
  struct Entry {
    std::string text;
    int32_t value = 0;
  };

  Lexicon() = default;
  /// Ignores empty strings. Of two that are the same, the first counts.
  explicit Lexicon(std::vector<Entry> entries);

  /// In sorted order.
  const std::vector<Entry>& entries() const { return entries_; }
  /// The size of the longest entry, in bytes.
  size_t longest() const { return longest_; }
  /// The longest entry that `text` starts with, or null.
  const Entry* longest_prefix(std::string_view text) const;
  /// The leftmost match that starts at `at` or later, or null. Moves `at` to its start.
  const Entry* find(std::string_view text, size_t& at) const;
  /// Whether some match overlaps the bytes [first, end) of `text`, or borders on them.
  bool touches(std::string_view text, size_t first, size_t end) const;

 private:
  std::vector<Entry> entries_;
  std::bitset<256> first_bytes_;
  size_t longest_ = 0;
};

}  // namespace lockstep
