#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "models/loading/config_file.h"

namespace lockstep {

struct EncoderDropout {
  /// Every rate that BERT has.
  static EncoderDropout uniform(float rate) { return {rate, rate, rate, 0, rate, rate, rate, rate}; }

  float embedding = 0;
  float weights = 0;           ///< Attention's.
  float attended = 0;          ///< Of attention's output.
  float inner = 0;             ///< Within the feed-forward part,
  float output = 0;            ///< and of its output.
  float head = 0;              ///< Of the states that a head on each token reads.
  float classifier_input = 0;  ///< Before a sequence classifier's hidden layer, unless that is a pooler,
  float classifier = 0;        ///< and before its outputs.
};

/// What may differ from layer to layer.
struct LayerAttention {
  int64_t window = 0;  ///< How far a token sees to each side; 0 for no limit.
  double rotary_base = 1e4;
};

/// The details of RelativeScheme::disentangled.
struct Disentangled {
  bool content_to_position = true;
  bool position_to_content = true;
  bool shares_projections = true;  ///< The buckets' embeddings go through the tokens' own query and key matrices.
  bool norm = true;                ///< They are normalised first.
  bool logarithmic = true;         ///< Far distances share buckets.
};

/// A convolution over the embeddings, which joins the first layer's output.
struct ConvolutionDesign {
  int64_t size = 0;  ///< Odd; 0 for none.
  Activation activation = Activation::tanh;
};

/// The shape of an encoder: its family's design, as its config varies that, and its sizes.
struct EncoderConfig : ConfigFile {
  static constexpr double kHierarchicalWeight = 0.4;  ///< As in bert4keras.

  const Family* family = &families().front();
  BlockDesign block = family->block;
  ClassifierDesign classifier = family->classifier;
  LanguageHeadDesign language_head = family->language_head;
  int64_t vocabulary = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t inner_width = 0;
  int64_t positions = 0;  ///< That the position table has; with none, the length that the model was trained on.
  /// The table's rows of positions follow this token's. The token itself reads that row, and takes no position.
  std::optional<int64_t> padding_token;
  int64_t segments = 0;  ///< The rows of their table. With one or none, all tokens are alike in that.
  bool pairs_need_segments = true;
  /// The width of the embeddings, where a dense layer takes them to `width`.
  std::optional<int64_t> projected_from;
  /// Relative positions: distances beyond this count as this.
  int64_t reach = 64;
  int64_t buckets = 0;  ///< Of learned relative positions.
  Disentangled disentangled;
  ConvolutionDesign convolution;
  std::vector<LayerAttention> attention_by_layer;  ///< Empty if all have the default.
  std::optional<float> attention_scale;
  /// Extends a table of n positions to n². This is the weight of the row for position / n.
  std::optional<double> hierarchical_weight;
  Activation activation = Activation::gelu;
  Activation head_activation = activation;  ///< The language head's.
  double norm_epsilon = 1e-12;
  double initial_deviation = 0.02;
  EncoderDropout dropout = EncoderDropout::uniform(0.1F);

  /// Throws an InputError for a value that is out of range, or that asks for what the encoder can't do.
  static EncoderConfig of(ConfigFile source, const Family& family);

  int64_t embedding_width() const { return projected_from.value_or(width); }
  int64_t head_width() const { return width / heads; }
  int64_t first_position_row() const { return padding_token ? *padding_token + 1 : 0; }
  LayerAttention attention_at(int64_t depth) const {
    return attention_by_layer.empty() ? LayerAttention() : attention_by_layer[depth];
  }
  /// The most tokens that a sequence can have, and that it has unless the user says otherwise.
  int64_t longest() const;
  int64_t default_length() const;

  /// A config that Transformers and bert4keras both read.
  Json to_json() const;
  /// The same for the counterpart of BERT's class `architecture`, with nothing left of the head that `file` had.
  Json to_json(const std::string& architecture, const std::vector<std::string>& labels = {}) const;

  // For reading `file`. A key and its fallback are BERT's, unless the family's `config_keys` have others for them. Each
  // throws an InputError that names the key.
  template <typename T>
  T read(const std::string& key, T fallback) const {
    const ConfigKey own = family->config_key(key);
    if (!own.fallback.is_null()) fallback = own.fallback.get<T>();
    return own.theirs.empty() ? fallback : json_field(file, std::string(own.theirs), std::move(fallback), where);
  }
  int64_t read_size(const std::string& key, int64_t fallback, int64_t most, int64_t least = 1) const;
  /// At least 0, and less than 1.
  double read_fraction(const std::string& key, double fallback) const;
  float read_rate(const std::string& key, double fallback) const {
    return static_cast<float>(read_fraction(key, fallback));
  }
  /// The first choice is the fallback.
  std::string read_choice(const std::string& key, const std::vector<std::string>& choices) const;
  Activation read_activation(const std::string& key, const std::string& fallback = "gelu") const;
  void require_gelu() const;
  /// Sets `padding_token`, and leaves in `positions` the table's rows after that token's.
  void count_positions_after(int64_t token);
};

}  // namespace lockstep
