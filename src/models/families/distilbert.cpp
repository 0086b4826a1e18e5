// DistilBERT: BERT's block under other names, with no segments and no pooler.
#include "models/families/table.h"

namespace lockstep {
namespace {

void read_distilbert(EncoderConfig& config) {
  // Transformers takes BERT's keys for these too, so they must agree.
  config.require("hidden_size", config.width);
  config.require("num_attention_heads", config.heads);
  config.require("num_hidden_layers", config.layers);
  config.dropout.attended = config.dropout.classifier_input = 0;
  config.dropout.classifier = config.read_rate("seq_classif_dropout", 0.2);
}

}  // namespace

Family distilbert_family() {
  return {.name = "distilbert",
          .class_stem = "DistilBert",
          .classifier = {.dense = names::kClassifierHidden, .activation = Activation::relu},
          .config_keys = {{"hidden_size", "dim"},
                          {"num_hidden_layers", "n_layers", 6},
                          {"num_attention_heads", "n_heads"},
                          {"intermediate_size", "hidden_dim"},
                          {"hidden_act", "activation"},
                          {"hidden_dropout_prob", "dropout"},
                          {"attention_probs_dropout_prob", "attention_dropout"},
                          {"classifier_dropout", ""},
                          {"type_vocab_size", "", 0},
                          {"layer_norm_eps", ""}},
          .read_config = read_distilbert,
          .write_config = [](const EncoderConfig& /*config*/, Json& file) { file.erase("num_hidden_layers"); },
          .in_transformers = {{"encoder.layer.", "transformer.layer."},
                              {names::kQuery, "attention.q_lin"},
                              {names::kKey, "attention.k_lin"},
                              {names::kValue, "attention.v_lin"},
                              {names::kAttentionOutput, "attention.out_lin"},
                              {names::kAttentionNorm, "sa_layer_norm"},
                              {names::kInner, "ffn.lin1"},
                              {names::kOutput, "ffn.lin2"},
                              {names::kOutputNorm, "output_layer_norm"},
                              {names::kClassifierHidden, "pre_classifier"},
                              {names::kTransformDense, "vocab_transform"},
                              {names::kTransformNorm, "vocab_layer_norm"},
                              {names::kDecoder, "vocab_projector"},
                              {names::kLanguageHead, "vocab_projector"}}};
}

}  // namespace lockstep
