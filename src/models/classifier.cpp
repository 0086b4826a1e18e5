#include "models/classifier.h"

namespace lockstep {
namespace {

constexpr double kStandInScale = 0x1p-16;

Linear head_layer(TextModel& model, const std::string& name, int64_t outputs, IfMissing missing) {
  const EncoderConfig& config = model.files.config;
  return model.weights.fp32_linear({name}, config.width, outputs, normal_values(config.initial_deviation), missing);
}

}  // namespace

Pooler::Pooler(TextModel& model, IfMissing missing)
    : compute_(model.weights.compute()),
      dense_(head_layer(model, "bert.pooler.dense", model.files.config.width, missing)) {}

Tensor Pooler::forward(const Tensor& first_states) const {
  return compute_.operations->linear(first_states.to(at::kFloat), dense_).tanh();
}

Classifier::Classifier(TextModel& model, int64_t outputs, bool pooled, IfMissing missing)
    : model_(model),
      pooler_(pooled ? std::make_optional<Pooler>(model, missing) : std::nullopt),
      dense_(head_layer(model, "classifier", outputs, missing)) {}

Tensor Classifier::logits(const PackedTokens& tokens, const std::optional<Random>& noise) const {
  Operations& operations = *model_.weights.compute().operations;
  const Encoded first = model_.encoder.forward(tokens, noise, tokens.first_rows());
  const Tensor features = pooler_ ? pooler_->forward(first.states) : first.states.to(at::kFloat);
  return operations.linear(operations.dropout(features, first.head_dropout), dense_);
}

NamedTensors Classifier::tensors() const {
  NamedTensors tensors = model_.weights.tensors();
  if (!pooler_) {
    const int64_t width = model_.files.config.width;
    tensors["bert.pooler.dense.weight"] = at::eye(width) * kStandInScale;
    tensors["bert.pooler.dense.bias"] = at::zeros({width});
    tensors["classifier.weight"] = tensors["classifier.weight"] / kStandInScale;
  }
  return tensors;
}

void Classifier::remove_stand_in_pooler(StoredWeights& stored, const Pretrained& pretrained) {
  const int64_t outputs = std::ssize(pretrained.card->labels);
  stored.replace("classifier.weight",
                 stored.read("classifier.weight", {outputs, pretrained.config.width}) * kStandInScale);
  stored.hide("bert.pooler.");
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
