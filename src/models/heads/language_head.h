#pragma once

#include <vector>

#include "models/transformer/encoder.h"

namespace lockstep {

/// BERT's `cls.predictions`: a dense layer and a norm, then a projection onto the vocabulary. That is by the word
/// embeddings themselves, unless the config turns `tie_word_embeddings` off.
class LanguageHead {
 public:
  LanguageHead(const Encoder& encoder, Weights& weights, IfMissing missing);

  /// `states` is [targets, width], from the encoder.
  VocabularyLoss loss(const Tensor& states, std::vector<int64_t> targets, const Chunks& chunks = {}) const;
  /// [rows, vocabulary] in fp32, without a gradient.
  Tensor logits(const Tensor& states) const;

  /// All the model's tensors, as BertForMaskedLM reads them.
  NamedTensors tensors() const;

 private:
  /// With padding rows after those of `states`.
  Tensor transformed(const Tensor& states, const Chunks& chunks) const;

  const Encoder& encoder_;
  const Weights& weights_;
  Linear dense_;
  Norm norm_;
  Linear decoder_;
};

}  // namespace lockstep
