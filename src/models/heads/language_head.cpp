#include "models/heads/language_head.h"

namespace lockstep {
namespace {

constexpr const char* kTokenBias = "cls.predictions.bias";
/// Transformers' second name for it. Where a file has both and they differ, this is the one that it computes with.
constexpr const char* kDecoderBias = "cls.predictions.decoder.bias";

Linear make_decoder(const Encoder& encoder, Weights& weights, IfMissing missing) {
  const EncoderConfig& config = encoder.config();
  Parameter& matrix =
      json_field(config.file, "tie_word_embeddings", true, config.where)
          ? encoder.word_embeddings()
          : weights.add({"cls.predictions.decoder.weight"}, {config.vocabulary, config.embedding_width()},
                        normal_values(config.initial_deviation), missing);
  matrix.by_rows = false;  // Every token's row gets a gradient from the softmax.
  weights.prepare_for_matmul(matrix);
  if (StoredWeights* stored = weights.stored(); stored != nullptr && stored->has(kDecoderBias)) {
    stored->replace(kTokenBias, stored->read(kDecoderBias, {config.vocabulary}));
  }
  return {&matrix, &weights.add({kTokenBias}, {config.vocabulary}, constant_values(0), missing)};
}

}  // namespace

LanguageHead::LanguageHead(const Encoder& encoder, Weights& weights, IfMissing missing)
    : encoder_(encoder), weights_(weights) {
  const EncoderConfig& config = encoder.config();
  dense_ = weights.linear({"cls.predictions.transform.dense"}, config.width, config.embedding_width(),
                          normal_values(config.initial_deviation), missing);
  norm_ = weights.norm("cls.predictions.transform.LayerNorm", config.embedding_width(), config.norm_epsilon, missing);
  decoder_ = make_decoder(encoder, weights, missing);
}

VocabularyLoss LanguageHead::loss(const Tensor& states, std::vector<int64_t> targets, const Chunks& chunks) const {
  const Compute& compute = weights_.compute();
  const Tensor features = transformed(states, chunks);
  targets.resize(features.size(0), -1);
  return compute.operations->vocabulary_loss(features, decoder_.over(chunks), compute.tensor(targets));
}

Tensor LanguageHead::logits(const Tensor& states) const {
  return weights_.compute().operations->logits(transformed(states, {}), decoder_).narrow(0, 0, states.size(0));
}

NamedTensors LanguageHead::tensors() const {
  NamedTensors tensors = weights_.tensors();
  if (decoder_.weight != &encoder_.word_embeddings()) tensors[kDecoderBias] = tensors.at(kTokenBias);
  return tensors;
}

Tensor LanguageHead::transformed(const Tensor& states, const Chunks& chunks) const {
  const int64_t padding = round_rows(states.size(0)) - states.size(0);
  const Tensor active =
      encoder_.activated(at::constant_pad_nd(states, {0, 0, 0, padding}), dense_.over(chunks)).to(at::kFloat);
  return weights_.compute().operations->layer_norm(active, norm_, chunks).to(states.dtype());
}

}  // namespace lockstep
