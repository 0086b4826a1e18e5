// RoFormer: rotary embedding in place of a position table. RoFormerV2 also has no biases, and norms with no weights.
#include <cmath>

#include "models/families/table.h"

namespace lockstep {
namespace {

void read_roformer_v2(EncoderConfig& config) {
  config.require("embedding_size", config.width);
  config.require("norm_type", "rms_norm");
  config.require("use_bias", false);
  // With no weights in the norms, small matrices are what keeps a deep model's first steps stable.
  const double deviation = 1 / std::sqrt(static_cast<double>(config.width * config.layers));
  config.initial_deviation = config.read("initializer_range", deviation);
}

}  // namespace

Family roformer_family() {
  return {.name = "roformer",
          .class_stem = "RoFormer",
          .block = {.position_table = false, .relative = RelativeScheme::rotary},
          .classifier = {.dense = names::kClassifierHidden, .activation = Activation::gelu},
          .config_keys = {{"embedding_size"}},
          .read_config =
              [](EncoderConfig& config) {
                config.require_gelu();
                config.require("norm_type", "layer_norm");
                config.require("use_bias", true);
              },
          .in_tensorflow = std::vector<Rename>(),
          .google_epsilon = 1e-7,
          .saves_sinusoids = true};
}

Family roformer_v2_family() {
  return {.name = "roformer_v2",
          .class_stem = "RoFormerV2",
          .prefix = "roformer",
          .block = {.norm = NormKind::rms,
                    .norm_scale = false,
                    .norm_shift = false,
                    .attention_bias = false,
                    .feed_forward_bias = false,
                    .position_table = false,
                    .relative = RelativeScheme::rotary,
                    .dropout_before_embedding_norm = true},
          .language_head = {.transform = false, .decoder_bias = false},
          .read_config = read_roformer_v2,
          .in_tensorflow = std::vector<Rename>(),
          .google_epsilon = 1e-7,
          .exports_heads = false};
}

}  // namespace lockstep
