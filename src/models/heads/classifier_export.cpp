#include "models/heads/classifier_export.h"

namespace lockstep {
namespace {

constexpr const char* kPoolingLayerKey = "pooling-layer";

/// Small enough that tanh and GELU are linear to fp32's precision, and a power of two, so that scaling loses no bits.
constexpr double kIdentityScale = 0x1p-16;
/// Large enough that the residual connection's term is lost in rounding.
constexpr double kPoolingScale = 0x1p24;

/// The hidden layer of Transformers' classifier, and the slope of its activation at 0.
std::pair<std::string, double> hidden_layer_of(const EncoderConfig& config) {
  if (config.family->has_dense_classifier) return {"classifier.dense", 0.5};
  return {"bert.pooler.dense", 1};
}

/// A hidden layer that does nothing: the identity, scaled down to where the activation is linear. The classifier's
/// weights are scaled up to match.
void add_identity_layer(NamedTensors& tensors, const EncoderConfig& config) {
  const auto [name, slope] = hidden_layer_of(config);
  tensors[name + ".weight"] = at::eye(config.width) * kIdentityScale;
  tensors[name + ".bias"] = at::zeros({config.width});
  tensors["classifier.weight"] = tensors["classifier.weight"] / (kIdentityScale * slope);
}

/// The weights, by module, of a layer that leaves the normalised mean of its input at every token. Queries and keys of
/// zero make its attention uniform, its values outweigh the residual, and its feed-forward part adds nothing.
NamedTensors pooling_layer(const EncoderConfig& config, int64_t depth) {
  const int64_t width = config.width;
  const std::string layer = fmt::format("bert.encoder.layer.{}.", depth);
  return {{layer + "attention.self.query.", at::zeros({width, width})},
          {layer + "attention.self.key.", at::zeros({width, width})},
          {layer + "attention.self.value.", at::eye(width) * kPoolingScale},
          {layer + "attention.output.dense.", at::eye(width)},
          {layer + "attention.output.LayerNorm.", at::ones({width})},
          {layer + "intermediate.dense.", at::zeros({config.inner_width, width})},
          {layer + "output.dense.", at::zeros({width, config.inner_width})},
          {layer + "output.LayerNorm.", at::ones({width})}};
}

}  // namespace

void add_export_layers(const EncoderConfig& encoder, NamedTensors& tensors, Json& config, ModelCard& card) {
  omit_export_layers(card);
  const std::string head = card.options.contains("head") ? card.options["head"] : "";
  if (head == "mean" && encoder.family->shares_layers) {
    // No layer can differ from the others, and the classifier's class would read the first token instead.
    config["architectures"] = Json::array({encoder.family->class_name("BertModel")});
    return;
  }
  if (head == "mean" || head == "cls") add_identity_layer(tensors, encoder);
  if (head != "mean") return;
  for (const auto& [module, weight] : pooling_layer(encoder, encoder.layers)) {
    tensors[module + "weight"] = weight;
    tensors[module + "bias"] = at::zeros({weight.size(0)});
  }
  config["num_hidden_layers"] = encoder.layers + 1;
  card.options[kPoolingLayerKey] = "true";
}

void omit_export_layers(ModelCard& card) { card.options.erase(kPoolingLayerKey); }

int64_t count_export_layers(const std::optional<ModelCard>& card) {
  return card && card->options.contains(kPoolingLayerKey) ? 1 : 0;
}

void remove_export_layers(StoredWeights& stored, const Pretrained& pretrained) {
  const EncoderConfig& config = pretrained.config;
  if (count_export_layers(pretrained.card) > 0) {
    const int64_t depth = json_field(config.file, "num_hidden_layers", config.layers + 1, config.where) - 1;
    for (const auto& [module, weight] : pooling_layer(config, depth)) stored.hide(module);
  }
  const auto [name, slope] = hidden_layer_of(config);
  const bool has_no_hidden_layer =
      pretrained.was_trained_with("head", "cls") || pretrained.was_trained_with("head", "mean");
  if (!has_no_hidden_layer || !stored.has(name + ".weight")) return;
  const int64_t outputs = std::ssize(pretrained.card->labels);
  stored.replace("classifier.weight",
                 stored.read("classifier.weight", {outputs, config.width}) * (kIdentityScale * slope));
  stored.hide(name + ".");
}

}  // namespace lockstep
