#include "models/encoder_config.h"

#include <algorithm>
#include <map>

namespace lockstep {
namespace {

void check_architecture(const Json& file, const std::string& where, const std::string& model) {
  const auto classes = json_field(file, "architectures", std::vector<std::string>{}, where);
  // Configs from before Transformers had several families name neither a type nor a class.
  const std::string guess = classes.empty() || classes[0].starts_with("Bert") ? "bert" : classes[0];
  std::string found = json_field(file, "model_type", guess, where);
  if (const auto scheme = json_field<std::string>(file, "position_embedding_type", "absolute", where);
      found == "bert" && scheme != "absolute") {
    found += fmt::format(" with {} positions", scheme);
  } else if (found == "bert" && json_field(file, "add_cross_attention", false, where)) {
    found += " with cross-attention";
  }
  if (found != "bert") {
    reject(
        "{}: the architecture {}{} is not supported\nLockstep reads models of type \"bert\", such as "
        "google-bert/bert-base-uncased or sentence-transformers/all-MiniLM-L6-v2.",
        model, quote(found), classes.empty() || classes[0] == found ? "" : " (" + classes[0] + ")");
  }
}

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

}  // namespace

EncoderConfig EncoderConfig::load(ModelSource& source) {
  auto path = source.find("config.json");
  if (!path) path = source.find("bert_config.json");
  if (!path) reject("{}: there is no config.json, so this is not a model's folder", source.name());

  EncoderConfig config{.file = read_json(*path), .where = path->string()};
  const Json& file = config.file;
  const std::string& where = config.where;
  check_architecture(file, where, source.name());

  // A size that is left out is BERT-base's, as in Transformers.
  const auto size = [&](const std::string& key, int64_t fallback, int64_t most) {
    const int64_t value = json_field(file, key, fallback, where);
    if (value < 1 || value > most) reject("{}: {} is {}; expected 1 to {}", where, key, value, most);
    return value;
  };
  const auto fraction = [&](const std::string& key, double fallback) {
    const double value = json_field(file, key, fallback, where);
    if (value < 0 || value >= 1) reject("{}: {} is {}; expected at least 0 and less than 1", where, key, value);
    return value;
  };
  config.vocabulary = size("vocab_size", 30522, 1 << 24);
  config.width = size("hidden_size", 768, 1 << 16);
  config.layers = size("num_hidden_layers", 12, 1 << 10);
  config.heads = size("num_attention_heads", 12, 1 << 10);
  config.inner_width = size("intermediate_size", 3072, 1 << 18);
  config.positions = size("max_position_embeddings", 512, 1 << 20);
  config.segments = size("type_vocab_size", 2, 1 << 16);
  config.activation = read_activation(file, where);
  config.norm_epsilon = fraction("layer_norm_eps", 1e-12);
  config.initial_deviation = json_field(file, "initializer_range", 0.02, where);
  config.hidden_dropout = static_cast<float>(fraction("hidden_dropout_prob", 0.1));
  config.attention_dropout = static_cast<float>(fraction("attention_probs_dropout_prob", 0.1));
  config.head_dropout = static_cast<float>(fraction("classifier_dropout", config.hidden_dropout));
  if (config.width % config.heads != 0) {
    reject("{}: hidden_size {} is not a multiple of num_attention_heads {}", where, config.width, config.heads);
  }
  return config;
}

bool EncoderConfig::is_of_class(const std::string& architecture) const {
  return std::ranges::count(json_field(file, "architectures", std::vector<std::string>(), where), architecture) > 0;
}

std::vector<std::string> EncoderConfig::label_names() const {
  const auto named = json_field(file, "id2label", std::map<std::string, Json>(), where);
  const int64_t count = named.empty() ? json_field<int64_t>(file, "num_labels", 2, where) : std::ssize(named);
  if (count < 1 || count > 1 << 24) reject("{}: num_labels is {}", where, count);
  std::vector<std::string> names;
  for (int64_t id = 0; id < count; ++id) {
    const auto found = named.find(std::to_string(id));
    if (!named.empty() && found == named.end()) reject("{}: id2label has no label {}", where, id);
    const Json name = named.empty() ? Json(fmt::format("LABEL_{}", id)) : found->second;
    names.push_back(name.is_string() ? name.get<std::string>() : json_line(name));
  }
  return names;
}

Json EncoderConfig::to_json(const std::string& architecture, const std::vector<std::string>& labels) const {
  Json json = file;
  for (const char* stale : {"_name_or_path", "_num_labels", "num_labels", "id2label", "label2id", "problem_type",
                            "finetuning_task", "auto_map", "torch_dtype", "transformers_version", "is_decoder"}) {
    json.erase(stale);
  }
  json["architectures"] = Json::array({architecture});
  json["model_type"] = "bert";
  json["num_hidden_layers"] = layers;
  json["dtype"] = "float32";
  for (size_t id = 0; id < labels.size(); ++id) {
    json["id2label"][std::to_string(id)] = labels[id];
    json["label2id"][labels[id]] = id;
  }
  return json;
}

}  // namespace lockstep
