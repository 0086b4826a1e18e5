// MPNet: RoBERTa's positions, and T5's bias by distance, from one table for all layers.
#include "models/families/table.h"

namespace lockstep {
namespace {

void read_mpnet(EncoderConfig& config) {
  // Transformers fixes these three, whatever the config says.
  config.count_positions_after(1);
  config.buckets = 32;
  config.reach = 128;
  config.require("relative_attention_num_buckets", config.buckets);
  config.head_activation = Activation::gelu;
}

}  // namespace

Family mpnet_family() {
  return {.name = "mpnet",
          .class_stem = "MPNet",
          .block = {.relative = RelativeScheme::bias},
          .classifier = {.dense = names::kClassifierHidden, .activation = Activation::tanh},
          .config_keys = {{"vocab_size", "vocab_size", 30527}, {"type_vocab_size", "", 0}, {"classifier_dropout", ""}},
          .read_config = read_mpnet,
          .in_transformers = {{names::kQuery, "attention.attn.q"},
                              {names::kKey, "attention.attn.k"},
                              {names::kValue, "attention.attn.v"},
                              {names::kAttentionOutput, "attention.attn.o"},
                              {names::kAttentionNorm, "attention.LayerNorm"},
                              {names::kTransformDense, "lm_head.dense"},
                              {names::kTransformNorm, "lm_head.layer_norm"},
                              {names::kLanguageHead, "lm_head"}}};
}

}  // namespace lockstep
