#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/tokenizer/lexicon.h"
#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/tokenizer_files.h"

namespace lockstep {

/// Cuts text into tokens, in the order that Hugging Face's pipeline does: added tokens in the original text, then
/// normalization, added tokens in the result, words and punctuation, and pieces of words.
class Splitter {
 public:
  explicit Splitter(TokenizerSpec spec);

  const TokenizerSpec& spec() const { return spec_; }
  /// Appends to `ids`, and to `offsets` if that is given.
  void split(std::string_view text, std::vector<int32_t>& ids, std::vector<Span>* offsets) const;

 private:
  class Output;

  template <typename OnText, typename OnToken>
  void split_at_added_tokens(std::string_view text, const Lexicon& tokens, OnText on_text, OnToken on_token) const;
  void split_words(std::string_view normalized, Output& output) const;
  void split_word(std::string_view word, Output& output) const;

  TokenizerSpec spec_;
  Lexicon in_original_;  ///< The values of both are positions in `spec_.added`.
  Lexicon in_normalized_;
};

}  // namespace lockstep
