// ALBERT: one set of weights for every layer, on narrow embeddings.
#include "models/families/table.h"

namespace lockstep {

Family albert_family() {
  return {.name = "albert",
          .class_stem = "Albert",
          .block = {.shares_layers = true},
          .config_keys = {{"embedding_size"}, {"classifier_dropout", "classifier_dropout_prob"}},
          .in_transformers = {{"embeddings_project", "encoder.embedding_hidden_mapping_in"},
                              {"layer.0.", "albert_layer_groups.0.albert_layers.0."},
                              {"attention.self.", "attention."},
                              {"attention.output.", "attention."},
                              {names::kInner, "ffn"},
                              {names::kOutput, "ffn_output"},
                              {names::kOutputNorm, "full_layer_layer_norm"},
                              {"pooler.dense", "pooler"},
                              {names::kTransform, "predictions"},
                              {names::kLanguageHead, "predictions"},
                              {names::kNextSentence, "sop_classifier.classifier"}},
          .in_tensorflow = std::vector<Rename>{{names::kAttentionNorm, "LayerNorm"},
                                               {names::kOutputNorm, "LayerNorm_1"},
                                               {"attention.", "attention_1."},
                                               {"layer.0.intermediate", "layer.0.ffn_1.intermediate"},
                                               {"layer.0.output", "layer.0.ffn_1.intermediate.output"},
                                               {"layer.0.", "transformer.group_0.inner_group_0."}}};
}

}  // namespace lockstep
