#pragma once

#include <optional>

#include "models/text_model.h"

namespace lockstep {

/// tanh of a dense layer on a sequence's first token.
class Pooler {
 public:
  Pooler(TextModel& model, IfMissing missing);
  /// In fp32.
  Tensor forward(const Tensor& first_states) const;

 private:
  Compute compute_;
  Linear dense_;
};

/// A dense layer on each sequence's first token, with or without the pooler between.
class Classifier {
 public:
  Classifier(TextModel& model, int64_t outputs, bool pooled, IfMissing missing);

  /// [sequences, outputs] in fp32.
  Tensor logits(const PackedTokens& tokens, const std::optional<Random>& noise) const;

  /// All the model's tensors, as BertForSequenceClassification reads them. That class always applies a pooler, so a
  /// head without one gets a stand-in: a tiny multiple of the identity, where tanh is linear, which the head's weights
  /// undo. The multiple is a power of two, so that `remove_stand_in_pooler` gives the same bits back.
  NamedTensors tensors() const;
  static void remove_stand_in_pooler(StoredWeights& stored, const Pretrained& pretrained);

  /// Makes the stored classifier the rows `rows` of the stored dense layer `name`, which has as many.
  static void start_from(TextModel& model, const std::string& name, const std::vector<int64_t>& rows);

 private:
  const TextModel& model_;
  std::optional<Pooler> pooler_;
  Linear dense_;
};

}  // namespace lockstep
