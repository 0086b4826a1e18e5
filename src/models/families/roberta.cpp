// RoBERTa: BERT's block, with positions that count from after the padding token. XLM-R and CamemBERT differ from it
// only in their vocabularies.
#include "models/families/table.h"

namespace lockstep {
namespace {

void read_roberta(EncoderConfig& config) {
  config.count_positions_after(config.read<int64_t>("pad_token_id", 1));
  config.head_activation = Activation::gelu;
  config.pairs_need_segments = false;
}

Family like_roberta(std::string_view name, std::string_view class_stem, int vocabulary) {
  return {.name = name,
          .class_stem = class_stem,
          .prefix = "roberta",
          .classifier = {.dense = names::kClassifierHidden},
          .config_keys = {{.ours = "vocab_size", .fallback = vocabulary}},
          .read_config = read_roberta,
          .in_transformers = {{names::kTransformDense, "lm_head.dense"},
                              {names::kTransformNorm, "lm_head.layer_norm"},
                              {names::kLanguageHead, "lm_head"}}};
}

}  // namespace

Family roberta_family() { return like_roberta("roberta", "Roberta", 50265); }
Family xlm_roberta_family() { return like_roberta("xlm-roberta", "XLMRoberta", 30522); }
Family camembert_family() { return like_roberta("camembert", "Camembert", 30522); }

}  // namespace lockstep
