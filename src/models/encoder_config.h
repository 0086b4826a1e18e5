#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/json.h"
#include "formats/model_source.h"

namespace lockstep {

enum class Activation { gelu, gelu_tanh, relu };

/// The shape of an encoder.
struct EncoderConfig {
  int64_t vocabulary = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t inner_width = 0;
  int64_t positions = 0;
  int64_t segments = 0;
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

  /// Whether the files are those of Transformers' class `architecture`.
  bool is_of_class(const std::string& architecture) const;
  /// The names of the stored head's outputs, with Transformers' defaults.
  std::vector<std::string> label_names() const;

  /// A `config.json` for Transformers' class `architecture`, with nothing left of the head that `file` had.
  Json to_json(const std::string& architecture, const std::vector<std::string>& labels = {}) const;
};

}  // namespace lockstep
