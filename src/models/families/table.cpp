#include "models/families/table.h"

namespace lockstep {

std::span<const Family> families() {
  // clang-format off
  static const std::vector<Family> kFamilies = {
      bert_family(),
      albert_family(),
      electra_family(),
      roformer_family(),
      nezha_family(),
      roformer_v2_family(),
      roberta_family(),
      xlm_roberta_family(),
      camembert_family(),
      distilbert_family(),
      mpnet_family(),
      modernbert_family(),
      deberta_v2_family(),
  };
  // clang-format on
  return kFamilies;
}

}  // namespace lockstep
