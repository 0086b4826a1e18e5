#include "text/tokenizer/subwords/subword_model.h"

#include "text/tokenizer/stages/byte_level.h"

namespace lockstep {

std::unique_ptr<SubwordModel> read_subword_model(const TokenizerSpec& spec) {
  struct Kind {
    std::string_view name;
    std::unique_ptr<SubwordModel> (*read)(const Settings&, const TokenizerSpec&);
  };
  static constexpr auto kModels =
      std::to_array<Kind>({{"BPE", read_bpe}, {"Unigram", read_unigram}, {"WordPiece", read_word_piece}});
  return named_row(kModels, spec.model_type(), "model", spec.stages.where).read(spec.stages.part("model"), spec);
}

ByteFallback::ByteFallback(const Settings& model, const Vocabulary& vocabulary) {
  ids_.fill(-1);
  if (!model.get("byte_fallback", false)) return;
  for (size_t byte = 0; byte < ids_.size(); ++byte) ids_[byte] = vocabulary.find(byte_token(byte)).value_or(-1);
}

bool ByteFallback::spells(std::string_view bytes) const {
  return std::ranges::all_of(bytes, [&](char byte) { return id(byte) >= 0; });
}

}  // namespace lockstep
