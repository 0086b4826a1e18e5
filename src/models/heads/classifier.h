#pragma once

#include <optional>

#include "models/text_model.h"

namespace lockstep {

/// tanh of a dense layer on a sequence's first token.
class Pooler {
 public:
  Pooler(TextModel& model, IfMissing missing);
  /// In fp32.
  Tensor forward(const Tensor& first_states, const Chunks& chunks = {}) const;

 private:
  Compute compute_;
  Linear dense_;
};

/// A dense layer on one vector for each sequence.
class Classifier {
 public:
  enum class Input {
    /// The first token's state through the pooler; or in a family with a dense classifier, through the layer that
    /// Transformers has there, unless the stored classifier reads the pooler.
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
  Encoded mean_states(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const;

  const TextModel& model_;
  Input input_;
  std::optional<Pooler> pooler_;  ///< At most one of these two is there.
  std::optional<Linear> hidden_;
  Linear dense_;
};

}  // namespace lockstep
