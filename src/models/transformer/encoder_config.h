#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "models/loading/config_file.h"

namespace lockstep {

enum class Activation { gelu, gelu_tanh, relu };

/// The shape of an encoder.
struct EncoderConfig : ConfigFile {
  static constexpr double kHierarchicalWeight = 0.4;  ///< As in bert4keras.

  const Family* family = &families().front();
  int64_t vocabulary = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t inner_width = 0;
  int64_t positions = 0;  ///< The rows of the position table; with none, the length that the model was trained on.
  int64_t segments = 0;
  /// The width of the embeddings, where a dense layer takes them to `width`.
  std::optional<int64_t> projected_from;
  /// Relative positions: distances beyond this count as this.
  int64_t reach = 64;
  /// Extends a table of n positions to n². This is the weight of the row for position / n.
  std::optional<double> hierarchical_weight;
  Activation activation = Activation::gelu;
  double norm_epsilon = 1e-12;
  double initial_deviation = 0.02;
  float hidden_dropout = 0.1F;
  float attention_dropout = 0.1F;
  float head_dropout = 0.1F;

  /// Throws an InputError for a value that is out of range.
  static EncoderConfig of(ConfigFile source, const Family& family);

  int64_t embedding_width() const { return projected_from.value_or(width); }
  int64_t head_width() const { return width / heads; }
  /// The most tokens that a sequence can have, and that it has unless the user says otherwise.
  int64_t longest() const;
  int64_t default_length() const;

  /// A config that Transformers and bert4keras both read.
  Json to_json() const;
  /// The same for the counterpart of BERT's class `architecture`, with nothing left of the head that `file` had.
  Json to_json(const std::string& architecture, const std::vector<std::string>& labels = {}) const;
};

}  // namespace lockstep
