#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "text/tokenizer/lexicon.h"
#include "text/tokenizer/tokenizer.h"

namespace lockstep {

/// A dictionary of Chinese words, held as tokens.
class WordList {
 public:
  /// Reads a word a line, ignoring all after a space, a tab or a comma, such as jieba's frequency and part of speech.
  /// Throws an InputError if no word has several tokens, an ideograph among them.
  WordList(const std::filesystem::path& path, const Tokenizer& tokenizer);

  /// How many tokens the longest word that `ids` start with has; 1 if there is none.
  size_t first_word(std::span<const int32_t> ids) const;
  int64_t size() const { return std::ssize(words_.entries()); }
  uint64_t digest() const;

 private:
  Lexicon words_;
};

}  // namespace lockstep
