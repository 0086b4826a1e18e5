#include "models/heads/classifier_export.h"

#include <cmath>

namespace lockstep {
namespace {

constexpr const char* kPoolingLayerKey = "pooling-layer";
constexpr const char* kOutputWeight = "classifier.weight";

/// Small enough that tanh and GELU are linear to fp32's precision, and a power of two, so that scaling loses no bits.
constexpr double kIdentityScale = 0x1p-16;
/// Small enough that a norm after the activation divides only by the root of its epsilon.
constexpr double kFoldedScale = 0x1p-30;
/// Large enough that the residual connection's term is lost in rounding.
constexpr double kPoolingScale = 0x1p24;

/// How the hidden layer of Transformers' classifier is made to do what our head does.
enum class Passage {
  /// The identity, scaled down to where the activation is linear. The outputs' weights are scaled up to match.
  identity,
  /// It computes the outputs z and -z, and the last layer takes their difference: f(z) - f(-z) is z for ReLU and GELU.
  folded,
  /// The identity, shifted to where the activation passes all. Its own norm then stands for that of our mean.
  shifted,
};

Passage passage_for(const EncoderConfig& config, std::string_view head) {
  const ClassifierDesign& design = config.classifier;
  if (!design.norm.empty()) return head == "mean" ? Passage::shifted : Passage::folded;
  return design.activation == Activation::relu ? Passage::folded : Passage::identity;
}

/// f(z) - f(-z) over 2z, near 0.
double slope_of(Activation function) { return function == Activation::tanh ? 1 : 0.5; }

void add_hidden_layer(NamedTensors& tensors, const EncoderConfig& config, Passage passage) {
  const ClassifierDesign& design = config.classifier;
  const int64_t width = config.width;
  Tensor& outputs = tensors[kOutputWeight];
  Tensor& hidden = tensors[names::weight(design.dense)];
  if (design.bias) tensors[names::bias(design.dense)] = at::zeros({width});
  if (!design.norm.empty()) tensors[names::weight(design.norm)] = at::ones({width});
  if (!design.norm.empty() && config.block.norm_shift) tensors[names::bias(design.norm)] = at::zeros({width});

  if (passage == Passage::identity) {
    hidden = at::eye(width) * kIdentityScale;
    outputs = outputs / (kIdentityScale * slope_of(design.activation));
  } else if (passage == Passage::folded) {
    const int64_t count = outputs.size(0);
    const double gain = design.norm.empty() ? 1 : std::sqrt(config.norm_epsilon);
    hidden = at::constant_pad_nd(at::cat({outputs, -outputs}).cpu() * kFoldedScale, {0, 0, 0, width - (2 * count)});
    outputs = at::constant_pad_nd(at::cat({at::eye(count), -at::eye(count)}, 1), {0, width - (2 * count)}) *
              (gain / (2 * slope_of(design.activation) * kFoldedScale));
  } else {
    constexpr double kAboveEpsilon = 0x1p10;
    constexpr double kBeyondStates = 0x1p7;
    hidden = at::eye(width) * kAboveEpsilon;
    tensors[names::bias(design.dense)] = at::full({width}, kAboveEpsilon * kBeyondStates, at::kFloat);
  }
}

/// The weights, by module, of a layer that leaves the normalised mean of its input at every token. Queries and keys of
/// zero make its attention uniform, its values outweigh the residual, and its feed-forward part adds nothing.
NamedTensors pooling_layer(const EncoderConfig& config) {
  const int64_t width = config.width;
  NamedTensors layer = {{names::kQuery, at::zeros({width, width})},
                        {names::kKey, at::zeros({width, width})},
                        {names::kValue, at::eye(width) * kPoolingScale},
                        {names::kAttentionOutput, at::eye(width)},
                        {names::kAttentionNorm, at::ones({width})},
                        {names::kInner, at::zeros({config.inner_width, width})},
                        {names::kOutput, at::zeros({width, config.inner_width})},
                        {names::kOutputNorm, at::ones({width})}};
  if (config.block.relative == RelativeScheme::disentangled && !config.disentangled.shares_projections) {
    if (config.disentangled.position_to_content) layer[names::kPositionQuery] = at::zeros({width, width});
    if (config.disentangled.content_to_position) layer[names::kPositionKey] = at::zeros({width, width});
  }
  return layer;
}

void add_pooling_layer(NamedTensors& tensors, const EncoderConfig& config) {
  for (const auto& [module, weight] : pooling_layer(config)) {
    const std::string name = names::in_layer(config.layers, module);
    tensors[names::weight(name)] = weight;
    tensors[names::bias(name)] = at::zeros({weight.size(0)});
  }
  if (config.block.relative != RelativeScheme::bias) return;
  // All layers share the bias by distance. Scores that are equal and huge lose it in rounding.
  constexpr double kHuge = 0x1p18;
  for (const char* module : {names::kQuery, names::kKey})
    tensors[names::bias(names::in_layer(config.layers, module))].fill_(kHuge);
}

}  // namespace

bool can_export_head(const EncoderConfig& config, std::string_view head, int64_t outputs) {
  const Passage passage = passage_for(config, head);
  if (passage == Passage::shifted) return config.classifier.activation != Activation::tanh;
  if (passage == Passage::folded && 2 * outputs > config.width) return false;
  return head != "mean" || !config.block.shares_layers;  // There no layer can differ from the others.
}

void add_export_layers(const EncoderConfig& encoder, NamedTensors& tensors, Json& config, ModelCard& card) {
  omit_export_layers(card);
  const std::string head = card.options.contains("head") ? card.options["head"] : "";
  if ((head != "mean" && head != "cls") || !encoder.family->exports_heads) return;
  if (!can_export_head(encoder, head, tensors.at(kOutputWeight).size(0))) {
    config["architectures"] = Json::array({encoder.family->class_name("BertModel")});
    return;
  }
  const Passage passage = passage_for(encoder, head);
  EncoderConfig exported = encoder;
  exported.classifier.on_mean = passage == Passage::shifted;
  if (passage == Passage::shifted) exported.classifier.bias = true;
  add_hidden_layer(tensors, exported, passage);
  if (encoder.family->write_config != nullptr) encoder.family->write_config(exported, config);
  if (head != "mean" || passage == Passage::shifted) return;
  add_pooling_layer(tensors, encoder);
  config[encoder.family->config_key("num_hidden_layers").theirs] = encoder.layers + 1;
  card.options[kPoolingLayerKey] = "true";
}

void omit_export_layers(ModelCard& card) { card.options.erase(kPoolingLayerKey); }

int64_t count_export_layers(const std::optional<ModelCard>& card) {
  return card && card->options.contains(kPoolingLayerKey) ? 1 : 0;
}

void remove_export_layers(StoredWeights& stored, const Pretrained& pretrained) {
  const EncoderConfig& config = pretrained.config;
  if (count_export_layers(pretrained.card) > 0) {
    const int64_t depth = config.read("num_hidden_layers", config.layers + 1) - 1;
    for (const auto& [module, weight] : pooling_layer(config)) stored.hide(names::in_layer(depth, module) + ".");
  }
  const ClassifierDesign& design = config.classifier;
  const char* head = pretrained.was_trained_with("head", "mean") ? "mean" : "cls";
  if (!pretrained.was_trained_with("head", head) || !stored.has(names::weight(design.dense))) return;
  const int64_t outputs = std::ssize(pretrained.card->labels);
  const Passage passage = passage_for(config, head);
  const Tensor last = stored.read(kOutputWeight, {outputs, config.width});
  if (passage == Passage::identity)
    stored.replace(kOutputWeight, last * (kIdentityScale * slope_of(design.activation)));
  if (passage == Passage::folded) {
    const Tensor hidden = stored.read(names::weight(design.dense), {config.width, config.width});
    stored.replace(kOutputWeight, hidden.slice(0, 0, outputs) / kFoldedScale);
  }
  for (const std::string_view module : {design.dense, design.norm}) {
    if (!module.empty()) stored.hide(std::string(module) + ".");
  }
}

}  // namespace lockstep
