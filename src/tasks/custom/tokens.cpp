#include "tasks/custom/tokens.h"

namespace lockstep {

std::vector<Token> tokens_of(const Encoding& encoding, const Tokenizer& tokenizer) {
  std::vector<Token> tokens;
  tokens.reserve(encoding.ids.size());
  for (int32_t i = 0; i < std::ssize(encoding.ids); ++i) {
    const auto [start, end] = encoding.offsets[i];
    const int32_t id = encoding.ids[i];
    tokens.push_back({std::string(tokenizer.token(id)), id, i < encoding.first_segment ? 0 : 1, start, end, true});
  }
  for (const Frame::Ids text : tokenizer.frame(encoding.is_pair()).texts_of(encoding)) {
    for (Token& token : std::span(tokens).subspan(text.data() - encoding.ids.data(), text.size())) token.added = false;
  }
  return tokens;
}

}  // namespace lockstep
