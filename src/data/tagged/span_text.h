#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/tagged/offsets.h"

namespace lockstep {

/// What an offset counts. `crlf` is code points, of a text whose line breaks were two.
enum class OffsetUnit { code_point, utf16, byte, crlf, word };

/// Code points of a text, end exclusive.
struct TextRange {
  int32_t start = 0;
  int32_t end = 0;
  bool operator==(const TextRange&) const = default;
};

/// A sentence's text, measured in each unit. The sentence must outlive it.
class SpanText {
 public:
  explicit SpanText(const GivenSentence& given);

  int64_t length(OffsetUnit unit) const;
  /// Nothing if the units from `start` to before `end` are none, lie outside the text, or part a character.
  std::optional<TextRange> range(OffsetUnit unit, int64_t start, int64_t end) const;
  std::string_view slice(TextRange range) const;
  /// Without white space at either end; empty if that is all it has.
  TextRange trimmed(TextRange range) const;

  /// Whether a word goes on across the start of code point `i`. Only scripts that have capitals show that, and digits:
  /// the others join particles to names, or have no spaces. Given tokens show it for those.
  bool cuts_word(int32_t i) const;
  /// Whether code point `i` is a space or a sign, or the text ends there.
  bool breaks_at(int32_t i) const;

 private:
  int32_t size() const { return static_cast<int32_t>(codes_.size()); }
  const std::vector<int32_t>& starts_in(OffsetUnit unit) const;
  bool find_tokens(const std::vector<std::string>& tokens);
  void split_at_spaces();

  std::string_view text_;
  std::vector<int32_t> codes_;
  std::vector<int32_t> points_{
      0};  ///< These four give where each code point starts in a unit, and where the last ends.
  std::vector<int32_t> utf16_{0};
  std::vector<int32_t> bytes_{0};
  std::vector<int32_t> crlf_{0};
  std::vector<TextRange> words_;
  bool tokenized_ = false;  ///< `words_` are the file's own tokens.
};

}  // namespace lockstep
