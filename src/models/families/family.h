#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "models/families/design.h"

namespace lockstep {

struct EncoderConfig;

/// A part of a tensor's name, and what stands for it elsewhere.
struct Rename {
  std::string_view ours;
  std::string_view theirs;
};

/// A key of BERT's config that a family spells otherwise, or has another default for.
struct ConfigKey {
  std::string_view ours;
  std::string_view theirs = ours;  ///< Empty if it has no such key, and the default always holds.
  Json fallback;                   ///< Null for BERT's.
};

/// What sets a kind of encoder apart from BERT.
struct Family {
  std::string_view name;           ///< For `--family`; also Transformers' `model_type`.
  std::string_view class_stem;     ///< The start of its classes' names in Transformers,
  std::string_view prefix = name;  ///< and of its encoder's tensors' names.
  BlockDesign block;
  ClassifierDesign classifier;
  LanguageHeadDesign language_head;
  std::vector<ConfigKey> config_keys;
  /// Reads what only this family's config has, after the common keys, and refuses what the encoder can't do. Optional.
  void (*read_config)(EncoderConfig& config) = nullptr;
  /// Writes those of them that may have changed since. Optional.
  void (*write_config)(const EncoderConfig& config, Json& file) = nullptr;
  /// How its tensors' names differ from ours, applied in order.
  std::vector<Rename> in_transformers;
  /// The same in Google's layout. A family that has none is known only by its `model_type`.
  std::optional<std::vector<Rename>> in_tensorflow;
  /// The norms' epsilon under a config in Google's layout, which gives none. It is bert4keras's.
  double google_epsilon = 1e-12;
  bool saves_sinusoids = false;  ///< Transformers keeps the rotary embedding's constants among the weights.
  bool exports_heads = true;     ///< A saved classifier gets the layers that Transformers' class needs to compute it.

  std::string transformers_name(std::string ours) const;
  std::string tensorflow_name(std::string ours) const;
  /// The counterpart of one of BERT's classes in Transformers.
  std::string class_name(std::string bert_class) const;
  /// Of one of BERT's keys.
  ConfigKey config_key(std::string_view ours) const;
};

/// BERT is the first.
std::span<const Family> families();

/// Null if there is none of that name.
const Family* family_named(std::string_view name);

/// "bert, albert, ...", for messages.
std::string list_families();

}  // namespace lockstep
