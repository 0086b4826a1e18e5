#include "models/heads/classifier.h"

#include "ops/sparse/sparse_matrix.h"

namespace lockstep {
namespace {

bool is_stored_on_pooler(const StoredWeights* stored, const ClassifierDesign& own) {
  return stored != nullptr && stored->has(names::weight(names::kClassifier)) &&
         stored->has(names::weight(names::kPooler)) && !stored->has(names::weight(own.dense));
}

}  // namespace

Classifier::Classifier(TextModel& model, int64_t outputs, Input input, IfMissing missing)
    : model_(model), input_(input) {
  const EncoderConfig& config = model.files.config;
  if (input == Input::pooler) {
    if (!is_stored_on_pooler(model.weights.stored(), config.classifier)) design_ = config.classifier;
    hidden_.emplace(model, design_, missing);
  }
  dense_ = model.weights.fp32_linear({names::kClassifier}, config.width, outputs,
                                     normal_values(config.initial_deviation), missing);
}

Tensor Classifier::logits(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const {
  Operations& operations = *model_.weights.compute().operations;
  const Encoded features = encode(tokens, dropout_rng);
  return operations.linear(operations.dropout(features.states, features.head_dropout), dense_.over(features.chunks));
}

Encoded Classifier::encode(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const {
  const EncoderConfig& config = model_.files.config;
  const bool on_mean = input_ == Input::mean || design_.on_mean;
  auto [features, dropout, chunks] = on_mean ? mean_states(tokens, dropout_rng) : first_states(tokens, dropout_rng);
  constexpr double kEpsilon = 1e-12;
  if (input_ == Input::mean) features = at::layer_norm(features, {config.width}, {}, {}, kEpsilon);
  if (hidden_ && !design_.is_pooler() && dropout_rng) {
    const Dropout earlier = {config.dropout.classifier_input, dropout.key("hidden"), dropout.identities};
    features = model_.weights.compute().operations->dropout(features, earlier);
  }
  if (hidden_) features = hidden_->forward(features, chunks);
  if (dropout_rng) dropout.rate = config.dropout.classifier;
  return {features, dropout, chunks};
}

Encoded Classifier::first_states(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const {
  const Encoded first = model_.encoder.forward(tokens, dropout_rng, tokens.first_rows());
  return {first.states.to(at::kFloat), first.head_dropout, first.chunks};
}

Encoded Classifier::mean_states(const PackedTokens& tokens, const std::optional<Random>& dropout_rng) const {
  const Compute& compute = model_.weights.compute();
  SparseMatrix averages;
  for (const AttentionSpan& sequence : tokens.sequences) {
    for (int32_t row = 0; row < sequence.queries; ++row)
      averages.add(sequence.first_query + row, 1 / static_cast<float>(sequence.queries));
    averages.end_row();
  }
  auto [states, dropout, chunks] = model_.encoder.forward(tokens, dropout_rng);
  const Tensor means = compute.operations->sparse_matmul(std::move(averages), states.to(at::kFloat), {});
  if (dropout_rng) dropout.identities = dropout.identities.index_select(0, compute.tensor(tokens.first_rows()));
  return {means, dropout, tokens.chunks_of(tokens.first_rows())};
}

std::string Classifier::architecture(const EncoderConfig& config, const NamedTensors& tensors) {
  const bool on_foreign_pooler =
      tensors.contains(names::weight(names::kPooler)) && !tensors.contains(names::weight(config.classifier.dense));
  return on_foreign_pooler ? "BertModel" : "BertForSequenceClassification";
}

void Classifier::start_from(TextModel& model, const std::string& name, const std::vector<int64_t>& rows) {
  StoredWeights& stored = *model.weights.stored();
  const Tensor order = to_tensor(rows, at::kCPU);
  const int64_t outputs = name == names::kClassifier ? std::ssize(model.files.config.label_names()) : std::ssize(rows);
  const auto rows_of = [&](const Tensor& all) {
    return all.index_select(0, order.clamp_min(0)).index_fill(0, order.lt(0).nonzero().flatten(), 0);
  };
  const Tensor weight = rows_of(stored.read(name + ".weight", {outputs, model.files.config.width}));
  const Tensor bias = rows_of(stored.read(name + ".bias", {outputs}));
  stored.replace(names::weight(names::kClassifier), weight);
  stored.replace(names::bias(names::kClassifier), bias);
}

}  // namespace lockstep
