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

/// A dense layer on each sequence's first token, with or without a hidden layer between. That is the pooler; or in a
/// family with a dense classifier, the layer that Transformers has there, unless the stored classifier reads the
/// pooler.
class Classifier {
 public:
  Classifier(TextModel& model, int64_t outputs, bool pooled, IfMissing missing);

  /// [sequences, outputs] in fp32.
  Tensor logits(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const;

  /// All the model's tensors, as Transformers' classifier reads them.
  NamedTensors tensors() const;
  /// The class for those tensors. It is the bare encoder's, where the family's classifier can't compute this head.
  static std::string architecture(const EncoderConfig& config, const NamedTensors& tensors);
  /// Transformers always applies a hidden layer, so a head without one is saved with a layer that does nothing: the
  /// identity, scaled down to where the activation is linear. The head's weights are scaled up to match, and
  /// `remove_identity_layer` gives the same bits back.
  static void add_identity_layer(NamedTensors& tensors, const EncoderConfig& config);
  static void remove_identity_layer(StoredWeights& stored, const Pretrained& pretrained);

  /// Makes the stored classifier the rows `rows` of the stored dense layer `name`, which has as many.
  static void start_from(TextModel& model, const std::string& name, const std::vector<int64_t>& rows);

 private:
  const TextModel& model_;
  std::optional<Pooler> pooler_;  ///< At most one of these two is there.
  std::optional<Linear> hidden_;
  Linear dense_;
};

}  // namespace lockstep
