#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/model_source.h"
#include "text/tokenizer/normalizer.h"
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

/// All that a model's files say of its tokenizer.
struct TokenizerSpec {
  Vocabulary vocabulary;
  std::vector<AddedToken>
      added;  ///< By id, the special tokens included. Those not in the vocabulary follow on from it.
  NormalizerSettings normalizer;
  bool split_special_tokens = false;  ///< A "[SEP]" in a text is ordinary text.
  bool truncate_left = false;
  int32_t cls = 0;
  int32_t sep = 0;
  int32_t unknown = 0;
  std::optional<int32_t> pad;
  std::optional<int32_t> mask;

  int32_t size() const;
  std::string_view token(int32_t id) const;
};

/// Reads what Transformers 2 to 5 save, or a bare `vocab.txt`. Throws an InputError for a tokenizer of another kind.
TokenizerSpec read_tokenizer_files(ModelSource& source, std::optional<bool> lower_case, const Log& log);

/// Writes `vocab.txt` and `tokenizer_config.json`.
void write_tokenizer_files(const TokenizerSpec& spec, const std::filesystem::path& folder, int max_length);

}  // namespace lockstep
