#include "models/transformer/encoder_config.h"

#include <algorithm>
#include <map>

namespace lockstep {
namespace {

constexpr int64_t kLongestSequence = 1'000'000;

/// Only some families have a dense layer after their embeddings, and list this key.
bool has_embedding_size(const Family& family) {
  return std::ranges::count(family.config_keys, "embedding_size", &ConfigKey::ours) > 0;
}

/// Variations of BERT that no family here has.
void refuse_variations(const EncoderConfig& config) {
  if (!config.family->config_key("position_embedding_type").theirs.empty())
    config.require("position_embedding_type", "absolute");
  config.require("add_cross_attention", false);
  config.require("rotary_value", false);
  if (config.read("num_hidden_groups", 1) != 1 || config.read("inner_group_num", 1) != 1)
    reject(
        "{}: several groups of layers are not supported\nLockstep reads only num_hidden_groups 1 and inner_group_num "
        "1.",
        config.where);
}

/// A size that is left out is BERT-base's, as in Transformers, unless the family has its own.
void read_sizes(EncoderConfig& config) {
  const Family& family = *config.family;
  config.vocabulary = config.read_size("vocab_size", 30522, 1 << 24);
  config.width = config.read_size("hidden_size", 768, 1 << 16);
  config.layers = config.read_size("num_hidden_layers", 12, 1 << 10);
  config.heads = config.read_size("num_attention_heads", 12, 1 << 10);
  config.inner_width = config.read_size("intermediate_size", 3072, 1 << 18);
  config.positions = config.read_size("max_position_embeddings", 512, 1 << 20);
  config.segments =
      config.read_size("type_vocab_size", 2, 1 << 16, family.config_key("type_vocab_size").fallback == 0 ? 0 : 1);
  config.pairs_need_segments = config.segments > 0;
  if (config.width % config.heads != 0) {
    reject("{}: {} {} is not a multiple of {} {}", config.where, family.config_key("hidden_size").theirs, config.width,
           family.config_key("num_attention_heads").theirs, config.heads);
  }
  if (!has_embedding_size(family)) return;
  // Transformers' ALBERT has the dense layer even between equal widths.
  const int64_t embedding_width = config.read_size("embedding_size", config.width, 1 << 16);
  if (embedding_width != config.width || config.block.shares_layers) config.projected_from = embedding_width;
}

void read_dropout(EncoderConfig& config) {
  EncoderDropout& rates = config.dropout;
  rates = EncoderDropout::uniform(config.read_rate("hidden_dropout_prob", 0.1));
  rates.weights = config.read_rate("attention_probs_dropout_prob", 0.1);
  rates.head = rates.classifier_input = rates.classifier = config.read_rate("classifier_dropout", rates.output);
}

void read_positions(EncoderConfig& config) {
  if (config.block.position_table) {
    // bert4keras's own key, which is true or the weight.
    const Json hierarchical = config.read("hierarchical_position", Json(false));
    if (hierarchical == true) config.hierarchical_weight = EncoderConfig::kHierarchicalWeight;
    if (!hierarchical.is_boolean()) config.hierarchical_weight = config.read_fraction("hierarchical_position", 0);
  }
  const RelativeScheme scheme = config.block.relative;
  if (scheme == RelativeScheme::sinusoidal)
    config.reach = config.read_size("max_relative_position", config.reach, 1 << 16);
  if ((scheme == RelativeScheme::sinusoidal || scheme == RelativeScheme::rotary) && config.head_width() % 2 != 0)
    reject("{}: a head is {} wide, and {} needs an even width", config.where, config.head_width(), config.family->name);
}

}  // namespace

EncoderConfig EncoderConfig::of(ConfigFile source, const Family& family) {
  EncoderConfig config{std::move(source), &family};
  refuse_variations(config);
  read_sizes(config);
  read_dropout(config);
  config.activation = config.head_activation = config.read_activation("hidden_act");
  config.norm_epsilon =
      config.read_fraction("layer_norm_eps", config.file.contains("model_type") ? 1e-12 : family.google_epsilon);
  config.initial_deviation = config.read("initializer_range", 0.02);
  if (family.read_config != nullptr) family.read_config(config);
  read_positions(config);
  return config;
}

int64_t EncoderConfig::read_size(const std::string& key, int64_t fallback, int64_t most, int64_t least) const {
  const int64_t value = read(key, fallback);
  if (value < least || value > most)
    reject("{}: {} is {}; expected {} to {}", where, family->config_key(key).theirs, value, least, most);
  return value;
}

double EncoderConfig::read_fraction(const std::string& key, double fallback) const {
  const double value = read(key, fallback);
  if (value < 0 || value >= 1)
    reject("{}: {} is {}; expected at least 0 and less than 1", where, family->config_key(key).theirs, value);
  return value;
}

std::string EncoderConfig::read_choice(const std::string& key, const std::vector<std::string>& choices) const {
  std::string value = read(key, choices[0]);
  if (std::ranges::count(choices, value) == 0) {
    reject("{}: {} is {}; expected one of: {}", where, family->config_key(key).theirs, quote(value),
           list_names(choices, choices.size()));
  }
  return value;
}

Activation EncoderConfig::read_activation(const std::string& key, const std::string& fallback) const {
  const std::map<std::string, Activation> known = {{"gelu", Activation::gelu},
                                                   {"gelu_python", Activation::gelu},
                                                   {"gelu_new", Activation::gelu_tanh},
                                                   {"gelu_fast", Activation::gelu_tanh},
                                                   {"gelu_pytorch_tanh", Activation::gelu_tanh},
                                                   {"relu", Activation::relu},
                                                   {"silu", Activation::silu},
                                                   {"swish", Activation::silu},
                                                   {"tanh", Activation::tanh}};
  std::vector<std::string> choices = {fallback};
  for (const auto& [name, function] : known) {
    if (name != fallback) choices.push_back(name);
  }
  return known.at(read_choice(key, choices));
}

void EncoderConfig::require_gelu() const {
  if (activation != Activation::gelu)
    reject("{}: hidden_act is not gelu, the only one supported in {}", where, family->name);
}

void EncoderConfig::count_positions_after(int64_t token) {
  if (token < 0 || token > positions - 3) {
    reject("{}: positions count from after the padding token, {}, and max_position_embeddings is {}", where, token,
           positions);
  }
  padding_token = token;
  positions -= first_position_row();
}

int64_t EncoderConfig::longest() const {
  if (!block.position_table) return kLongestSequence;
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
  json[family->config_key("num_hidden_layers").theirs] = layers;
  json["dtype"] = "float32";
  if (hierarchical_weight) json["hierarchical_position"] = *hierarchical_weight;
  if (family->write_config != nullptr) family->write_config(*this, json);
  if (family == &families().front() || !family->in_tensorflow) return json;

  // A config in Google's layout leaves these to BERT's defaults, and Transformers has others for this family.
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
