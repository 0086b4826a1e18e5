#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lockstep {

/// The bytes [first, end) of a text.
struct ByteRange {
  uint32_t first = 0;
  uint32_t end = 0;

  static ByteRange of(size_t first, size_t end) { return {static_cast<uint32_t>(first), static_cast<uint32_t>(end)}; }
  std::string_view in(std::string_view text) const { return text.substr(first, end - first); }
};

/// Valid UTF-8 on its way through the pipeline, which knows where each of its bytes came from.
struct AlignedText {
  std::string text;
  std::vector<int32_t> origins;  ///< [bytes]: a code point of the original text.
  size_t limit = 0;              ///< On its size, since a chain of replacements could grow it without end.
  bool starts_in_word = false;   ///< Then no stage marks its start as that of a word.

  size_t size() const { return text.size(); }

  /// Empties it, to hold the next form of `earlier`.
  void follow(const AlignedText& earlier) {
    text.clear();
    origins.clear();
    limit = earlier.limit;
    starts_in_word = earlier.starts_in_word;
  }

  void check_size(size_t wanted) const {
    if (wanted > limit) reject("--model: its tokenizer makes a text longer than {} bytes", limit);
  }

  void resize(size_t wanted) {
    check_size(wanted);
    text.resize(wanted);
    origins.resize(wanted);
  }

  void append(std::string_view part, int32_t origin) {
    check_size(size() + part.size());
    for (const char byte : part) {
      text += byte;
      origins.push_back(origin);
    }
  }

  void copy(const AlignedText& from, size_t first, size_t end) {
    text.append(from.text, first, end - first);
    origins.insert(origins.end(), from.origins.data() + first, from.origins.data() + end);
  }
};

}  // namespace lockstep
