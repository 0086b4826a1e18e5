#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "text/tokenizer/lexicon.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/stages/normalizer.h"
#include "text/tokenizer/stages/post_processor.h"
#include "text/tokenizer/stages/pre_tokenizer.h"
#include "text/tokenizer/subwords/subword_model.h"
#include "text/tokenizer/token_sink.h"
#include "text/tokenizer/tokenizer.h"

namespace lockstep {

/// Cuts text into tokens, in the order that Hugging Face's pipeline does: added tokens in the original text, the
/// normalizer, added tokens in the result, the pre-tokenizer, and the model. Under BERT's stages it works a block at a
/// time, so its memory follows the tokens that are wanted, and not the text.
class Splitter {
 public:
  /// It refers to `spec`. Throws an InputError for a stage that we lack.
  explicit Splitter(const TokenizerSpec& spec);

  TokenCount split(std::string_view text, Place place, std::optional<OffsetTrimming> trimming, TokenSink sink) const;

  const SubwordModel& model() const { return *model_; }

 private:
  class Run;

  void normalize(AlignedText& text, AlignedText& spare) const;
  Lexicon lexicon_of_added(bool normalized) const;

  const TokenizerSpec& spec_;
  std::unique_ptr<SubwordModel> model_;
  std::vector<Normalizer> normalizers_;
  std::vector<PreTokenizer> pre_tokenizers_;
  std::optional<BertSettings> bert_;
  Lexicon in_original_;  ///< The values of both are positions in `spec_.added`.
  Lexicon in_normalized_;
};

}  // namespace lockstep
