// ELECTRA: BERT's encoder with no pooler, on embeddings that may be narrower.
#include "models/families/table.h"

namespace lockstep {

Family electra_family() {
  return {.name = "electra",
          .class_stem = "Electra",
          .classifier = {.dense = names::kClassifierHidden, .activation = Activation::gelu},
          .config_keys = {{"embedding_size"}},
          // Transformers' heads for it do not all follow this key.
          .read_config = [](EncoderConfig& config) { config.require_gelu(); },
          .in_transformers = {{names::kTransform, "generator_predictions"},
                              {names::kDecoder, "generator_lm_head"},
                              {names::kLanguageHead, "generator_lm_head"}},
          .in_tensorflow = std::vector<Rename>{{names::kEncoder, "electra."}, {"dense_prediction", "dense_1"}}};
}

}  // namespace lockstep
