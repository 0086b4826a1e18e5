#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "support/files.h"
#include "text/tokenizer/tokenizer.h"

namespace lockstep::test {

inline Tokenizer load_tokenizer(const std::filesystem::path& folder, std::optional<bool> lower_case = std::nullopt) {
  return Tokenizer::load(*open_model(folder, Log()), lower_case, Log());
}

/// The text of a vocab.txt: [PAD], [UNK], [CLS], [SEP] and [MASK], then `tokens`, which are separated by spaces.
inline std::string vocab_txt(const std::string& tokens) {
  std::string text = "[PAD] [UNK] [CLS] [SEP] [MASK] " + tokens + " ";
  std::ranges::replace(text, ' ', '\n');
  return text;
}

/// An uncased tokenizer over vocab_txt(tokens).
inline Tokenizer tokenizer_of(const std::string& tokens) {
  const Scratch folder;
  folder.write("vocab.txt", vocab_txt(tokens));
  return load_tokenizer(folder.path(), true);
}

inline std::string spell(const Tokenizer& tokenizer, std::span<const int32_t> ids) {
  std::string text;
  for (const int32_t id : ids) (text += text.empty() ? "" : " ") += tokenizer.token(id);
  return text;
}

}  // namespace lockstep::test
