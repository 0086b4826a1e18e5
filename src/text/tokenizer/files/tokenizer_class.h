#pragma once

#include <array>
#include <string_view>

#include "store/model_source.h"
#include "text/tokenizer/spec.h"

namespace lockstep {

enum class VocabularyFormat : uint8_t { any, word_piece, byte_level, sentence_piece };

enum class Framing : uint8_t {
  none,     ///< A, and A B.
  bert,     ///< cls A sep, and cls A sep B sep with B in segment 1.
  roberta,  ///< cls A sep, and cls A sep sep B sep; offsets are trimmed.
  xlm,      ///< The same, with offsets as they are.
  t5,       ///< A eos, and A eos B eos.
  llama,    ///< bos A, and bos A bos B with the second part in segment 1.
};

inline constexpr std::array<std::string_view, 7> kRoles = {"unk_token",  "sep_token", "cls_token", "pad_token",
                                                           "mask_token", "bos_token", "eos_token"};

/// In the order of kRoles; empty for none.
using RoleTokens = std::array<std::string_view, kRoles.size()>;

inline constexpr RoleTokens kBertRoles = {"[UNK]", "[SEP]", "[CLS]", "[PAD]", "[MASK]"};
inline constexpr RoleTokens kRobertaRoles = {"<unk>", "</s>", "<s>", "<pad>", "<mask>", "<s>", "</s>"};
inline constexpr RoleTokens kGpt2Roles = {"<|endoftext|>", "", "", "", "", "<|endoftext|>", "<|endoftext|>"};

struct SentencePieceModel;

/// What one of Transformers' tokenizer classes knows that the older files do not say.
struct TokenizerClass {
  std::string_view name;
  std::string_view model_type;  ///< Of the models that use it unless they name another.
  VocabularyFormat format = VocabularyFormat::any;
  std::string_view file;  ///< That holds the vocabulary, where there is no tokenizer.json.
  RoleTokens roles;
  Framing framing = Framing::none;
  /// What it changes in a SentencePiece model, given tokenizer_config.json.
  void (*adapt)(const Settings& config, SentencePieceModel& model) = nullptr;
};

const TokenizerClass& bert_class();

/// The class that `config` names, or else the one that fits the model and its files. `stored` is its tokenizer.json, or
/// null. Throws an InputError for a class that we lack, and where there is no vocabulary.
const TokenizerClass& choose_tokenizer_class(ModelSource& source, const Settings& config, const TokenizerSpec* stored);

/// The class's post-processor, as tokenizer.json would have it. Throws an InputError if `spec` lacks a token of it.
Json post_processor_of(const TokenizerClass& kind, const Settings& config, const TokenizerSpec& spec);

}  // namespace lockstep
