#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "text/tokenizer/spec.h"

namespace lockstep {

/// What a `.model` file holds, and what a tokenizer class adds to it.
struct SentencePieceModel {
  enum class Kind : uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

  struct Piece {
    std::string text;
    double score = 0;
    Kind kind = Kind::normal;
  };

  std::string where;
  std::vector<Piece> pieces;  ///< By id.
  bool is_bpe = false;        ///< If not, it is a Unigram.
  bool byte_fallback = false;
  std::string character_map;
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;

  Json first_normalizers = Json::array();  ///< Ahead of the character map.
  bool split_at_punctuation = false;

  bool has(std::string_view piece) const { return std::ranges::count(pieces, piece, &Piece::text) > 0; }
};

/// Throws an InputError for damage, and for a model that is neither a Unigram nor a BPE.
SentencePieceModel read_sentencepiece_file(const std::filesystem::path& path);

/// The same tokenizer as a pipeline, with no post-processor.
TokenizerSpec spec_of(const SentencePieceModel& model);

// What each of Transformers' classes changes, given tokenizer_config.json.
void adapt_to_albert(const Settings& config, SentencePieceModel& model);
void adapt_to_camembert(const Settings& config, SentencePieceModel& model);
void adapt_to_deberta(const Settings& config, SentencePieceModel& model);
void adapt_to_t5(const Settings& config, SentencePieceModel& model);
void adapt_to_xlm_roberta(const Settings& config, SentencePieceModel& model);

}  // namespace lockstep
