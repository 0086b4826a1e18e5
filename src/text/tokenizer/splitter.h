#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "text/tokenizer/lexicon.h"
#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/tokenizer_files.h"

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

/// Cuts text into tokens, in the order that Hugging Face's pipeline does: added tokens in the original text, then
/// normalization, added tokens in the result, words and punctuation, and pieces of words. It works a block at a
/// time, so its memory follows the tokens that are wanted, and not the text.
class Splitter {
 public:
  explicit Splitter(TokenizerSpec spec);

  const TokenizerSpec& spec() const { return spec_; }
  /// Appends to `ids`, and to `offsets` if that is given.
  TokenCount split(std::string_view text, const Wanted& wanted, std::vector<int32_t>& ids,
                   std::vector<Span>* offsets) const;

 private:
  class Output;

  template <typename OnText, typename OnToken>
  void split_at_added_tokens(std::string_view text, const Lexicon& tokens, Output& output, OnText on_text,
                             OnToken on_token) const;
  void split_stretch(std::string_view original, Output& output) const;
  void split_words(std::string_view normalized, Output& output) const;
  void split_word(std::string_view word, Output& output) const;

  TokenizerSpec spec_;
  Lexicon in_original_;  ///< The values of both are positions in `spec_.added`.
  Lexicon in_normalized_;
};

}  // namespace lockstep
