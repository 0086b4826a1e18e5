#pragma once

#include <optional>

#include "models/heads/hidden_layer.h"

namespace lockstep {

/// A dense layer on one vector for each sequence.
class Classifier {
 public:
  enum class Input {
    /// What the family's classifier reads in Transformers, through its hidden layer; or the first token's state through
    /// a pooler, if the stored classifier reads that.
    pooler,
    first_token,
    mean,  ///< Of all the tokens' states, normalised as by a LayerNorm with no weights.
  };

  Classifier(TextModel& model, int64_t outputs, Input input, IfMissing missing);

  /// [sequences, outputs] in fp32.
  Tensor logits(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const;
  /// What the dense layer reads, without dropout: [sequences, width] in fp32.
  Tensor features(const PackedTokens& tokens) const { return encode(tokens, std::nullopt).states; }
  const Linear& dense() const { return dense_; }

  /// The class for a model's tensors. It is the bare encoder's, where the family's classifier can't compute this head.
  static std::string architecture(const EncoderConfig& config, const NamedTensors& tensors);

  /// Makes the stored classifier the rows `rows` of the stored dense layer `name`. A negative row gives zeros.
  static void start_from(TextModel& model, const std::string& name, const std::vector<int64_t>& rows);

 private:
  Encoded encode(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const;
  Encoded first_states(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const;
  Encoded mean_states(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const;

  const TextModel& model_;
  Input input_;
  ClassifierDesign design_;  ///< Of the hidden layer, which only `Input::pooler` has.
  std::optional<HiddenLayer> hidden_;
  Linear dense_;
};

}  // namespace lockstep
