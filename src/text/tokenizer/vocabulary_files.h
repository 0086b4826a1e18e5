#pragma once

#include <filesystem>

#include "io/json.h"
#include "text/tokenizer/vocabulary.h"

namespace lockstep {

/// A token a line. Only a line feed ends a line, since real vocabularies have U+2028 as a token.
Vocabulary read_vocab_txt(const std::filesystem::path& path);
void write_vocab_txt(const std::filesystem::path& path, const Vocabulary& vocabulary);

/// The `tokenizers` library's own file.
struct TokenizerJson {
  Json settings = Json::object();  ///< All but the vocabulary.
  Vocabulary vocabulary;
};

/// Throws an InputError that names the kind of tokenizer, unless it is BERT's.
TokenizerJson read_tokenizer_json(const std::filesystem::path& path);

}  // namespace lockstep
