#pragma once

#include <string_view>

#include "text/tokenizer/lexicon.h"
#include "text/tokenizer/stages/bert_normalizer.h"
#include "text/tokenizer/unicode.h"

// Under BERT's stages a text can be read a block at a time, so that memory follows the tokens that are wanted.

namespace lockstep {

constexpr int32_t kLongestBertWord = 100;  ///< In characters. A longer word is unknown.

constexpr bool ends_word(CharacterKind kind) {
  return kind == CharacterKind::space || kind == CharacterKind::punctuation;
}

/// The last place in normalized text where a cut changes no token and no offset, whatever follows; 0 if there is none.
/// That is the end of a word or a sign, where no added token could look across.
size_t last_safe_cut(std::string_view text, const Lexicon& added);

/// Drops the middle of an endless word or run of spaces, which has no safe cut. Only its two ends can show in a token.
void shorten_last_run(BertNormalizer& normalizer, const Lexicon& added);

}  // namespace lockstep
