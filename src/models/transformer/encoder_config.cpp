#include "models/transformer/encoder_config.h"

#include <algorithm>
#include <map>

namespace lockstep {
namespace {

constexpr int64_t kLongestSequence = 1'000'000;

Activation read_activation(const Json& file, const std::string& where) {
  const std::map<std::string, Activation> known = {{"gelu", Activation::gelu},
                                                   {"gelu_python", Activation::gelu},
                                                   {"gelu_new", Activation::gelu_tanh},
                                                   {"gelu_fast", Activation::gelu_tanh},
                                                   {"gelu_pytorch_tanh", Activation::gelu_tanh},
                                                   {"relu", Activation::relu}};
  const auto name = json_field<std::string>(file, "hidden_act", "gelu", where);
  if (!known.contains(name)) reject("{}: hidden_act is {}; expected gelu, gelu_new or relu", where, quote(name));
  return known.at(name);
}

int64_t read_size(const ConfigFile& config, const std::string& key, int64_t fallback, int64_t most) {
  const int64_t value = json_field(config.file, key, fallback, config.where);
  if (value < 1 || value > most) reject("{}: {} is {}; expected 1 to {}", config.where, key, value, most);
  return value;
}

double read_fraction(const ConfigFile& config, const std::string& key, double fallback) {
  const double value = json_field(config.file, key, fallback, config.where);
  if (value < 0 || value >= 1) reject("{}: {} is {}; expected at least 0 and less than 1", config.where, key, value);
  return value;
}

/// A size that is left out is BERT-base's, as in Transformers.
void read_sizes(EncoderConfig& config) {
  config.vocabulary = read_size(config, "vocab_size", 30522, 1 << 24);
  config.width = read_size(config, "hidden_size", 768, 1 << 16);
  config.layers = read_size(config, "num_hidden_layers", 12, 1 << 10);
  config.heads = read_size(config, "num_attention_heads", 12, 1 << 10);
  config.inner_width = read_size(config, "intermediate_size", 3072, 1 << 18);
  config.positions = read_size(config, "max_position_embeddings", 512, 1 << 20);
  config.segments = read_size(config, "type_vocab_size", 2, 1 << 16);
  if (config.width % config.heads != 0) {
    reject("{}: hidden_size {} is not a multiple of num_attention_heads {}", config.where, config.width, config.heads);
  }
  if (config.family == &families().front()) return;
  // Transformers' ALBERT has the dense layer even between equal widths.
  const int64_t embedding_width = read_size(config, "embedding_size", config.width, 1 << 16);
  if (embedding_width != config.width || config.family->shares_layers) config.projected_from = embedding_width;
}

void read_positions(EncoderConfig& config) {
  if (config.family->positions == PositionScheme::learned) {
    // bert4keras's own key, which is true or the weight.
    const Json hierarchical = json_field(config.file, "hierarchical_position", Json(false), config.where);
    if (hierarchical == true) config.hierarchical_weight = EncoderConfig::kHierarchicalWeight;
    if (!hierarchical.is_boolean()) config.hierarchical_weight = read_fraction(config, "hierarchical_position", 0);
    return;
  }
  config.reach = read_size(config, "max_relative_position", config.reach, 1 << 16);
  if (config.head_width() % 2 != 0)
    reject("{}: a head is {} wide, and {} needs an even width", config.where, config.head_width(), config.family->name);
}

}  // namespace

EncoderConfig EncoderConfig::of(ConfigFile source, const Family& family) {
  EncoderConfig config;
  static_cast<ConfigFile&>(config) = std::move(source);
  config.family = &family;
  read_sizes(config);
  read_positions(config);
  config.activation = read_activation(config.file, config.where);
  if (family.has_dense_classifier && config.activation != Activation::gelu)
    reject("{}: hidden_act is not gelu, the only one supported in {}", config.where, family.name);
  config.norm_epsilon =
      read_fraction(config, "layer_norm_eps", config.file.contains("model_type") ? 1e-12 : family.google_epsilon);
  config.initial_deviation = json_field(config.file, "initializer_range", 0.02, config.where);
  config.hidden_dropout = static_cast<float>(read_fraction(config, "hidden_dropout_prob", 0.1));
  config.attention_dropout = static_cast<float>(read_fraction(config, "attention_probs_dropout_prob", 0.1));
  const char* head_key = family.shares_layers ? "classifier_dropout_prob" : "classifier_dropout";
  config.head_dropout = static_cast<float>(read_fraction(config, head_key, config.hidden_dropout));
  return config;
}

int64_t EncoderConfig::longest() const {
  if (family->positions != PositionScheme::learned) return kLongestSequence;
  return hierarchical_weight ? std::max(positions, std::min(positions * positions, kLongestSequence)) : positions;
}

int64_t EncoderConfig::default_length() const {
  // Attention's cost grows with the square of the length, so a stray long text should not get all that there is.
  return std::max(positions, std::min<int64_t>(longest(), hierarchical_weight ? 4096 : 512));
}

Json EncoderConfig::to_json() const {
  Json json = file;
  for (const char* stale : {"_name_or_path", "auto_map", "torch_dtype", "transformers_version"}) json.erase(stale);
  json["model_type"] = family->name;
  json["num_hidden_layers"] = layers;
  json["dtype"] = "float32";
  if (hierarchical_weight) json["hierarchical_position"] = *hierarchical_weight;
  if (family == &families().front()) return json;

  // Transformers has other defaults for each of these families.
  json.update({{"vocab_size", vocabulary},
               {"embedding_size", embedding_width()},
               {"hidden_size", width},
               {"num_attention_heads", heads},
               {"intermediate_size", inner_width},
               {"max_position_embeddings", positions},
               {"layer_norm_eps", norm_epsilon}});
  json.emplace("hidden_act", "gelu");
  return json;
}

Json EncoderConfig::to_json(const std::string& architecture, const std::vector<std::string>& labels) const {
  ConfigFile written{to_json()};
  written.describe_head(family->class_name(architecture), labels);
  return written.file;
}

}  // namespace lockstep
