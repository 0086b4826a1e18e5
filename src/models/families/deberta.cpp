// DeBERTa-v2, and DeBERTa-v3, which has the same architecture: disentangled attention.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <iterator>
#include <sstream>

#include "models/families/table.h"

namespace lockstep {
namespace {

/// A list of lower-case names, or one string with "|" between them.
std::vector<std::string> read_names(const EncoderConfig& config, const std::string& key,
                                    const std::vector<std::string>& known) {
  std::vector<std::string> found;
  if (const Json given = config.read(key, Json::array()); given.is_string()) {
    std::string text;
    for (const unsigned char letter : given.get<std::string>())
      text += static_cast<char>(letter == '|' ? ' ' : std::tolower(letter));
    std::istringstream words(text);
    found.assign(std::istream_iterator<std::string>(words), {});
  } else {
    found = config.read(key, found);
  }
  for (const std::string& name : found) {
    if (std::ranges::count(known, name) == 0)
      reject("{}: {} has {}; expected some of: {}", config.where, key, quote(name), list_names(known));
  }
  return found;
}

void read_disentangled(EncoderConfig& config) {
  const std::vector<std::string> terms = read_names(config, "pos_att_type", {"c2p", "p2c", "none"});
  Disentangled& own = config.disentangled;
  own.content_to_position = std::ranges::count(terms, "c2p") > 0;
  own.position_to_content = std::ranges::count(terms, "p2c") > 0;
  // The scale counts the terms that are named, even where relative attention is off.
  const int64_t count = 1 + (own.content_to_position ? 1 : 0) + (own.position_to_content ? 1 : 0);
  if (count > 1) config.attention_scale = 1 / std::sqrt(static_cast<float>(count * config.head_width()));
  if (!config.read("relative_attention", false)) return;

  config.block.relative = RelativeScheme::disentangled;
  own.shares_projections = config.read("share_att_key", false);
  own.norm = std::ranges::count(read_names(config, "norm_rel_ebd", {"layer_norm", "none"}), "layer_norm") > 0;
  const int64_t reach = config.read_size("max_relative_positions", -1, 1 << 20, /*least=*/-1);
  const int64_t buckets = config.read_size("position_buckets", -1, 1 << 20, /*least=*/-1);
  config.reach = reach > 0 ? reach : config.positions;
  own.logarithmic = buckets > 0;
  config.buckets = 2 * (own.logarithmic ? buckets : config.reach);
  if (own.logarithmic && (buckets < 2 || buckets / 2 >= config.reach - 1))
    reject("{}: position_buckets is {}; expected 2 to {}", config.where, buckets, (2 * config.reach) - 3);
}

void read_deberta(EncoderConfig& config) {
  config.require("embedding_size", config.width);
  config.require("pooler_hidden_size", config.width);
  config.require("attention_head_size", config.head_width());
  config.block.position_table = config.read("position_biased_input", true);
  read_disentangled(config);
  config.classifier.activation = config.read_activation("pooler_hidden_act");
  config.dropout.classifier_input = config.read_rate("pooler_dropout", 0);
  config.dropout.classifier = config.read_rate("cls_dropout", config.dropout.output);

  config.convolution.size = config.read_size("conv_kernel_size", 0, 63, /*least=*/0);
  if (config.convolution.size == 0) return;
  if (config.convolution.size % 2 == 0)
    reject("{}: conv_kernel_size is {}; expected an odd number", config.where, config.convolution.size);
  config.require("conv_groups", 1);
  config.convolution.activation = config.read_activation("conv_act", "tanh");
}

}  // namespace

Family deberta_v2_family() {
  return {.name = "deberta-v2",
          .class_stem = "DebertaV2",
          .prefix = "deberta",
          .classifier = {.dense = names::kClassifierHidden},
          .config_keys = {{"vocab_size", "vocab_size", 128100},
                          {"hidden_size", "hidden_size", 1536},
                          {"num_hidden_layers", "num_hidden_layers", 24},
                          {"num_attention_heads", "num_attention_heads", 24},
                          {"intermediate_size", "intermediate_size", 6144},
                          {"type_vocab_size", "type_vocab_size", 0},
                          {"layer_norm_eps", "layer_norm_eps", 1e-7},
                          {"classifier_dropout", ""}},
          .read_config = read_deberta,
          // Ours is the language head that Transformers calls so.
          .write_config = [](const EncoderConfig& /*config*/, Json& file) { file["legacy"] = true; },
          // What it calls its pooler is the classifier's hidden layer, and must not be taken for BERT's.
          .in_transformers = {{"pooler.dense", "tanh_pooler.dense"},
                              {names::kClassifierHidden, "pooler.dense"},
                              {names::kQuery, "attention.self.query_proj"},
                              {names::kKey, "attention.self.key_proj"},
                              {names::kValue, "attention.self.value_proj"}}};
}

}  // namespace lockstep
