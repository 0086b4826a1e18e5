#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"
#include "formats/model_source.h"
#include "models/family.h"

namespace lockstep {

enum class Activation { gelu, gelu_tanh, relu };

/// The shape of an encoder.
struct EncoderConfig {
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

  Json file;          ///< All that was read.
  std::string where;  ///< Its path, for messages.

  /// Reads `config.json`, or Google's `bert_config.json`. Throws an InputError that names an unsupported architecture.
  static EncoderConfig load(ModelSource& source);

  int64_t embedding_width() const { return projected_from.value_or(width); }
  int64_t head_width() const { return width / heads; }

  /// Whether the files are those of Transformers' class `architecture`.
  bool is_of_class(const std::string& architecture) const;
  /// The names of the stored head's outputs, with Transformers' defaults.
  std::vector<std::string> label_names() const;

  /// A `config.json` for Transformers' class `architecture`, with nothing left of the head that `file` had.
  Json to_json(const std::string& architecture, const std::vector<std::string>& labels = {}) const;
};

}  // namespace lockstep
