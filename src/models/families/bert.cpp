// BERT, and NEZHA, which has sinusoids of the distance in place of its position table.
#include "models/families/table.h"

namespace lockstep {

Family bert_family() { return {.name = "bert", .class_stem = "Bert", .in_tensorflow = std::vector<Rename>()}; }

Family nezha_family() {
  return {.name = "nezha",
          .class_stem = "Nezha",
          .block = {.position_table = false, .relative = RelativeScheme::sinusoidal},
          .config_keys = {{"embedding_size"}},
          .in_tensorflow = std::vector<Rename>(),
          .google_epsilon = 1e-7};
}

}  // namespace lockstep
