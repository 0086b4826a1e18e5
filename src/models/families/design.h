#pragma once

#include <string_view>

#include "models/families/names.h"
#include "ops/activation.h"
#include "ops/positions/rotary_pairs.h"

// The ways in which transformers differ, apart from their sizes. Every default is BERT's.

namespace lockstep {

enum class NormKind { layer, rms };

enum class NormPlace {
  post,  ///< x = norm(x + f(x))
  pre,   ///< x = x + f(norm(x)), and one more norm after the last layer.
};

/// How attention learns how far apart two tokens are.
enum class RelativeScheme {
  none,
  sinusoidal,    ///< NEZHA's: a sinusoid of the distance is added to each key and value.
  rotary,        ///< Rotary embedding (RoPE): queries and keys are rotated by an angle that grows with the position.
  bias,          ///< T5's: each head adds a learned number for the distance's bucket to the score.
  disentangled,  ///< DeBERTa's: the score gains products of the query and the key with that bucket's embedding.
};

/// The embeddings and the layers.
struct BlockDesign {
  NormKind norm = NormKind::layer;
  NormPlace norm_place = NormPlace::post;
  bool norm_scale = true;
  bool norm_shift = true;
  bool attention_bias = true;
  bool feed_forward_bias = true;
  /// The feed-forward part's first layer has twice the outputs: those that are activated, then their factors (GLU).
  bool gated = false;
  bool fused_query_key_value = false;  ///< Its files hold the three as one matrix.
  bool shares_layers = false;          ///< Every layer has the same weights.
  bool position_table = true;          ///< A learned row for its position is added to each token's embedding.
  RelativeScheme relative = RelativeScheme::none;
  RotaryPairs rotary_pairs = RotaryPairs::adjacent;
  bool dropout_before_embedding_norm = false;
};

/// The hidden layer between the encoder and the outputs, in the family's sequence classifier in Transformers.
struct ClassifierDesign {
  std::string_view dense = names::kPooler;
  Activation activation = Activation::tanh;
  bool bias = true;
  std::string_view norm;   ///< That follows the activation, if any.
  bool on_mean = false;    ///< It reads the mean of the tokens' states, and not the first token's.
  bool on_tokens = false;  ///< Its token classifier has this layer too.

  bool is_pooler() const { return dense == names::kPooler; }
};

/// The head that predicts tokens.
struct LanguageHeadDesign {
  bool transform = true;  ///< A dense layer, an activation and a norm come before the decoder.
  bool transform_bias = true;
  bool decoder_bias = true;
};

}  // namespace lockstep
