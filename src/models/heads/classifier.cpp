#include "models/heads/classifier.h"

#include "ops/exact/elementwise.h"
#include "ops/sparse/sparse_matrix.h"

namespace lockstep {
namespace {

Linear head_layer(TextModel& model, const std::string& name, int64_t outputs, IfMissing missing) {
  const EncoderConfig& config = model.files.config;
  return model.weights.fp32_linear({name}, config.width, outputs, normal_values(config.initial_deviation), missing);
}

bool is_stored_on_pooler(const StoredWeights* stored) {
  return stored != nullptr && stored->has("classifier.weight") && stored->has("bert.pooler.dense.weight") &&
         !stored->has("classifier.dense.weight");
}

}  // namespace

Pooler::Pooler(TextModel& model, IfMissing missing)
    : compute_(model.weights.compute()),
      dense_(head_layer(model, "bert.pooler.dense", model.files.config.width, missing)) {}

Tensor Pooler::forward(const Tensor& first_states, const Chunks& chunks) const {
  return tanh_of(compute_.operations->linear(first_states.to(at::kFloat), dense_.over(chunks)), compute_.exact());
}

Classifier::Classifier(TextModel& model, int64_t outputs, Input input, IfMissing missing)
    : model_(model), input_(input) {
  const bool pooled = input == Input::pooler;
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
  const Encoded features = encode(tokens, dropout_rng);
  return operations.linear(operations.dropout(features.states, features.head_dropout), dense_.over(features.chunks));
}

Encoded Classifier::encode(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const {
  if (input_ == Input::mean) return mean_states(tokens, dropout_rng);
  Operations& operations = *model_.weights.compute().operations;
  const Encoded first = model_.encoder.forward(tokens, dropout_rng, tokens.first_rows());
  Tensor features = pooler_ ? pooler_->forward(first.states, first.chunks) : first.states.to(at::kFloat);
  if (hidden_) {
    Dropout earlier = first.head_dropout;
    earlier.key = earlier.key("hidden");
    features = operations.linear_gelu(operations.dropout(features, earlier), hidden_->over(first.chunks));
  }
  return {features, first.head_dropout, first.chunks};
}

Encoded Classifier::mean_states(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const {
  const Compute& compute = model_.weights.compute();
  const EncoderConfig& config = model_.files.config;
  SparseMatrix averages;
  for (const AttentionSpan& sequence : tokens.sequences) {
    for (int32_t row = 0; row < sequence.queries; ++row)
      averages.add(sequence.first_query + row, 1 / static_cast<float>(sequence.queries));
    averages.end_row();
  }
  auto [states, dropout, chunks] = model_.encoder.forward(tokens, dropout_rng);
  const Tensor means = compute.operations->sparse_matmul(std::move(averages), states.to(at::kFloat), {});
  if (dropout.rate > 0) dropout.identities = dropout.identities.index_select(0, compute.tensor(tokens.first_rows()));
  constexpr double kEpsilon = 1e-12;
  return {at::layer_norm(means, {config.width}, {}, {}, kEpsilon), dropout, tokens.chunks_of(tokens.first_rows())};
}

std::string Classifier::architecture(const EncoderConfig& config, const NamedTensors& tensors) {
  const bool on_pooler = tensors.contains("bert.pooler.dense.weight") && !tensors.contains("classifier.dense.weight");
  return config.family->has_dense_classifier && on_pooler ? "BertModel" : "BertForSequenceClassification";
}

void Classifier::start_from(TextModel& model, const std::string& name, const std::vector<int64_t>& rows) {
  StoredWeights& stored = *model.weights.stored();
  const Tensor order = to_tensor(rows, at::kCPU);
  const int64_t outputs = name == "classifier" ? std::ssize(model.files.config.label_names()) : std::ssize(rows);
  const auto rows_of = [&](const Tensor& all) {
    return all.index_select(0, order.clamp_min(0)).index_fill(0, order.lt(0).nonzero().flatten(), 0);
  };
  const Tensor weight = rows_of(stored.read(name + ".weight", {outputs, model.files.config.width}));
  const Tensor bias = rows_of(stored.read(name + ".bias", {outputs}));
  stored.replace("classifier.weight", weight);
  stored.replace("classifier.bias", bias);
}

}  // namespace lockstep
