#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "text/tokenizer/settings.h"
#include "text/tokenizer/stages/bert_normalizer.h"
#include "text/tokenizer/vocabulary.h"

namespace lockstep {

/// A string that is one token wherever it stands in a text. The flags are those of Hugging Face's AddedToken.
struct AddedToken {
  std::string content;
  int32_t id = -1;
  bool special = false;
  bool normalized = false;   ///< Found in the normalized text, not the original.
  bool single_word = false;  ///< Not found inside a word.
  bool lstrip = false;       ///< Takes in the white space before it.
  bool rstrip = false;
};

/// All that a model's files say of its tokenizer, in the terms of tokenizer.json whichever files they are.
struct TokenizerSpec {
  /// "normalizer", "pre_tokenizer", "model", "post_processor" and "decoder". The model's lists are apart, below.
  Settings stages;
  Vocabulary vocabulary;
  std::vector<double> scores;                       ///< Unigram's, by id.
  std::vector<std::pair<int32_t, int32_t>> merges;  ///< BPE's, by rank.

  /// By id, the special tokens included. Those not in the vocabulary follow on from it.
  std::vector<AddedToken> added;
  std::map<std::string, int32_t> roles;  ///< By Transformers' names, such as "mask_token".
  bool split_special_tokens = false;     ///< A "[SEP]" in a text is ordinary text.
  bool truncate_left = false;

  int32_t size() const { return std::max(vocabulary.size(), added.empty() ? 0 : added.back().id + 1); }
  std::string_view token(int32_t id) const {
    return id < vocabulary.size() ? vocabulary.token(id) : added[added.size() - (size() - id)].content;
  }
  std::optional<int32_t> role(const std::string& name) const {
    return roles.contains(name) ? std::optional(roles.at(name)) : std::nullopt;
  }

  /// "WordPiece", "BPE", "Unigram", or whatever else the files say.
  std::string model_type() const;
  /// The normalizer's settings, if it, the pre-tokenizer and the model are those of BERT.
  std::optional<BertSettings> bert_settings() const;
  /// Whether the template is BERT's too, so that a vocab.txt and a few settings say it all.
  bool is_plain_bert() const;
  bool is_byte_level() const;
  bool lower_cases() const;

  /// Adds lower-casing to the normalizer, or takes it out.
  void set_lower_case(bool wanted);
  /// Sets `add_prefix_space`, where the pre-tokenizer is a lone ByteLevel.
  void set_prefix_space(bool wanted);
};

}  // namespace lockstep
