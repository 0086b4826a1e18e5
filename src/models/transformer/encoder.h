#pragma once

#include <optional>
#include <vector>

#include "models/transformer/encoder_config.h"
#include "models/transformer/key_value_cache.h"
#include "models/transformer/packed_tokens.h"
#include "models/weights.h"

namespace lockstep {

/// The encoder's output for some rows.
struct Encoded {
  Tensor states;         ///< [rows, width], in the compute's precision
  Dropout head_dropout;  ///< For a head to apply to those rows.
  Chunks chunks;
};

/// BERT's encoder, on packed tokens. The config's family varies it.
class Encoder {
 public:
  /// With `recompute`, a layer keeps only its input, and runs again in the backward pass.
  Encoder(EncoderConfig config, Weights& weights, bool recompute);

  /// `dropout_rng` keys the dropout masks in training. Without it there is no dropout.
  Encoded forward(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const;
  /// The same for only `rows`, which ascend. The last layer computes nothing for the others but keys and values.
  Encoded forward(const PackedTokens& tokens, const std::optional<Random>& dropout_rng,
                  const std::vector<int64_t>& rows) const;
  /// For decoding, without a gradient. Sequence i of `tokens` continues sequence i of `cache`, and joins it there.
  /// Returns the state of each one's last token.
  Tensor extend(const PackedTokens& tokens, KeyValueCache& cache) const;

  /// linear(x) through the model's activation.
  Tensor activated(const Tensor& x, const Linear& dense) const;

  const EncoderConfig& config() const { return config_; }
  Parameter& word_embeddings() const { return *words_; }

 private:
  struct Layer {
    Linear query_key_value;
    Linear attention_output;
    Norm attention_norm;
    Linear inner;
    Linear output;
    Norm output_norm;

    std::vector<Tensor> values() const;
  };

  /// The rows that a layer computes, with padding rows up to a size that matmuls are compiled for.
  struct Queries {
    AttentionLayout layout;
    Tensor identities;
    Tensor rows;         ///< Which of the input's rows these are; undefined for all of them.
    Tensor sin_cos;      ///< Rotary positions: those of these rows,
    Tensor key_sin_cos;  ///< and those of all the input's.
    Chunks chunks;       ///< Likewise.
    Chunks key_chunks;
  };

  Layer make_layer(int64_t depth, Weights& weights) const;
  const Layer& layer_at(int64_t depth) const { return layers_[config_.family->shares_layers ? 0 : depth]; }
  Queries all_queries(const PackedTokens& tokens) const;
  Queries some_queries(const PackedTokens& tokens, const Queries& all, const std::vector<int64_t>& rows) const;
  Encoded run(const PackedTokens& tokens, const std::optional<Random>& dropout_rng, const Queries& all,
              const Queries& last, int64_t count) const;
  Tensor embed(const PackedTokens& tokens, const Queries& all, const std::optional<Random>& dropout_rng) const;
  Tensor learned_positions(const std::vector<int64_t>& positions) const;
  Tensor run_layer(int64_t depth, const Tensor& x, const Queries& queries, const std::optional<Random>& dropout_rng,
                   KeyValueCache* cache = nullptr) const;
  Tensor attend(int64_t depth, const Tensor& x, const Tensor& input, const Queries& queries, const Dropout& dropout,
                KeyValueCache* cache) const;
  Tensor padded(std::vector<int64_t> values) const;

  EncoderConfig config_;
  Compute compute_;
  bool recompute_;
  Parameter* words_;
  Parameter* positions_ = nullptr;  ///< Only learned positions have a table.
  Parameter* segments_;
  Norm embedding_norm_;
  std::optional<Linear> projection_;
  std::vector<Layer> layers_;
  Tensor by_distance_;  ///< For relative positions.
};

}  // namespace lockstep
