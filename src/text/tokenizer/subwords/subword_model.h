#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "text/tokenizer/spec.h"
#include "text/tokenizer/stages/aligned_text.h"

namespace lockstep {

struct Subword {
  int32_t id = 0;
  ByteRange range;  ///< In its word.
};

/// The stage "model": it cuts one word into tokens. Safe to use from several threads.
class SubwordModel {
 public:
  virtual ~SubwordModel() = default;

  /// Appends the tokens of a word that is valid UTF-8, and not empty.
  virtual void split(std::string_view word, std::vector<Subword>& tokens) const = 0;
  /// The token for what the vocabulary can't spell.
  virtual std::optional<int32_t> unknown_id() const = 0;
};

/// It refers to `spec`. Throws an InputError for a model, or a setting of one, that we lack.
std::unique_ptr<SubwordModel> read_subword_model(const TokenizerSpec& spec);

std::unique_ptr<SubwordModel> read_word_piece(const Settings& model, const TokenizerSpec& spec);
std::unique_ptr<SubwordModel> read_bpe(const Settings& model, const TokenizerSpec& spec);
std::unique_ptr<SubwordModel> read_unigram(const Settings& model, const TokenizerSpec& spec);

/// The same model, which remembers the tokens of short words.
std::unique_ptr<SubwordModel> with_word_cache(std::unique_ptr<SubwordModel> model);

/// The tokens <0x00> to <0xFF>, for a model with "byte_fallback".
class ByteFallback {
 public:
  ByteFallback(const Settings& model, const Vocabulary& vocabulary);

  /// Whether there is a token for each of the bytes.
  bool spells(std::string_view bytes) const;
  int32_t id(char byte) const { return ids_[static_cast<unsigned char>(byte)]; }

 private:
  std::array<int32_t, 256> ids_{};  ///< -1 for none.
};

}  // namespace lockstep
