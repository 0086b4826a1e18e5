#include "models/heads/classifier.h"

namespace lockstep {
namespace {

/// Small enough that tanh and GELU are linear to fp32's precision, and a power of two, so that scaling loses no bits.
constexpr double kIdentityScale = 0x1p-16;

Linear head_layer(TextModel& model, const std::string& name, int64_t outputs, IfMissing missing) {
  const EncoderConfig& config = model.files.config;
  return model.weights.fp32_linear({name}, config.width, outputs, normal_values(config.initial_deviation), missing);
}

/// The hidden layer of Transformers' classifier, and the slope of its activation at 0.
std::pair<std::string, double> hidden_layer_of(const EncoderConfig& config) {
  if (config.family->has_dense_classifier) return {"classifier.dense", 0.5};
  return {"bert.pooler.dense", 1};
}

bool is_stored_on_pooler(const StoredWeights* stored) {
  return stored != nullptr && stored->has("classifier.weight") && stored->has("bert.pooler.dense.weight") &&
         !stored->has("classifier.dense.weight");
}

}  // namespace

Pooler::Pooler(TextModel& model, IfMissing missing)
    : compute_(model.weights.compute()),
      dense_(head_layer(model, "bert.pooler.dense", model.files.config.width, missing)) {}

Tensor Pooler::forward(const Tensor& first_states) const {
  return compute_.operations->linear(first_states.to(at::kFloat), dense_).tanh();
}

Classifier::Classifier(TextModel& model, int64_t outputs, bool pooled, IfMissing missing) : model_(model) {
  const EncoderConfig& config = model.files.config;
  if (pooled && (!config.family->has_dense_classifier || is_stored_on_pooler(model.weights.stored()))) {
    pooler_.emplace(model, missing);
  } else if (pooled) {
    hidden_ = head_layer(model, "classifier.dense", config.width, missing);
  }
  dense_ = head_layer(model, "classifier", outputs, missing);
}

Tensor Classifier::logits(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const {
  Operations& operations = *model_.weights.compute().operations;
  const Encoded first = model_.encoder.forward(tokens, dropout_rng, tokens.first_rows());
  Tensor features = pooler_ ? pooler_->forward(first.states) : first.states.to(at::kFloat);
  if (hidden_) {
    Dropout earlier = first.head_dropout;
    earlier.key = earlier.key("hidden");
    features = operations.linear_gelu(operations.dropout(features, earlier), *hidden_);
  }
  return operations.linear(operations.dropout(features, first.head_dropout), dense_);
}

NamedTensors Classifier::tensors() const {
  NamedTensors tensors = model_.weights.tensors();
  if (!pooler_ && !hidden_) add_identity_layer(tensors, model_.files.config);
  return tensors;
}

std::string Classifier::architecture(const EncoderConfig& config, const NamedTensors& tensors) {
  const bool on_pooler = tensors.contains("bert.pooler.dense.weight") && !tensors.contains("classifier.dense.weight");
  return config.family->has_dense_classifier && on_pooler ? "BertModel" : "BertForSequenceClassification";
}

void Classifier::add_identity_layer(NamedTensors& tensors, const EncoderConfig& config) {
  const auto [name, slope] = hidden_layer_of(config);
  tensors[name + ".weight"] = at::eye(config.width) * kIdentityScale;
  tensors[name + ".bias"] = at::zeros({config.width});
  tensors["classifier.weight"] = tensors["classifier.weight"] / (kIdentityScale * slope);
}

void Classifier::remove_identity_layer(StoredWeights& stored, const Pretrained& pretrained) {
  const auto [name, slope] = hidden_layer_of(pretrained.config);
  if (!stored.has(name + ".weight")) return;  // A TensorFlow checkpoint needs none.
  const int64_t outputs = std::ssize(pretrained.card->labels);
  stored.replace("classifier.weight",
                 stored.read("classifier.weight", {outputs, pretrained.config.width}) * (kIdentityScale * slope));
  stored.hide(name + ".");
}

void Classifier::start_from(TextModel& model, const std::string& name, const std::vector<int64_t>& rows) {
  StoredWeights& stored = *model.weights.stored();
  const Tensor order = to_tensor(rows, at::kCPU);
  const int64_t outputs = std::ssize(rows);
  stored.replace("classifier.weight",
                 stored.read(name + ".weight", {outputs, model.files.config.width}).index_select(0, order));
  stored.replace("classifier.bias", stored.read(name + ".bias", {outputs}).index_select(0, order));
}

}  // namespace lockstep
