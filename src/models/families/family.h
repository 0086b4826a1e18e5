#pragma once

#include <span>
#include <string>
#include <string_view>

namespace lockstep {

/// How an encoder learns where a token is.
enum class PositionScheme {
  learned,   ///< A table's row is added to the token's embedding.
  relative,  ///< A sinusoid of the distance from the query is added to each key and value.
  rotary,    ///< Rotary embedding (RoPE): queries and keys are rotated by an angle that grows with the position.
};

/// A part of a tensor's name, and what stands for it elsewhere.
struct Rename {
  std::string_view ours;
  std::string_view theirs;
};

/// What sets a kind of encoder apart from BERT.
struct Family {
  std::string_view name;        ///< For `--family`; also Transformers' `model_type`, and the start of its tensor names.
  std::string_view class_stem;  ///< The start of its classes' names in Transformers.
  PositionScheme positions = PositionScheme::learned;
  bool shares_layers = false;  ///< Every layer has the same weights.
  /// Transformers gives it no pooler, and puts a dense layer with a GELU in its classifier instead.
  bool has_dense_classifier = false;
  /// The norms' epsilon under a config in Google's layout, which gives none. It is bert4keras's.
  double google_epsilon = 1e-12;
  /// How its tensors' names differ from BERT's, applied in order.
  std::span<const Rename> in_transformers;
  std::span<const Rename> in_tensorflow;

  /// From our name for a tensor, which is BERT's in Transformers.
  std::string transformers_name(std::string ours) const;
  std::string tensorflow_name(std::string ours) const;
  /// The counterpart of one of BERT's classes in Transformers.
  std::string class_name(std::string bert_class) const;
};

/// BERT is the first.
std::span<const Family> families();

/// Null if there is none of that name.
const Family* family_named(std::string_view name);

}  // namespace lockstep
