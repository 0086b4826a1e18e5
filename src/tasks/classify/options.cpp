#include "tasks/classify/options.h"

#include "tasks/common/options.h"

namespace lockstep {

// clang-format off
OptionGroups classify_options() {
  return {
    {"Input (detected when left out)", {"train", "evaluate", "predict", "embed", "tokenize"}, {
      {"text-pair-column", &InputOptions::text_pair_column, "COLUMN", "the second text of a pair"},
    }},
    {"Classification", {"train"}, {
      {"head", &ClassifyOptions::head, "pooler|cls|nsp", "what the classifier reads, or starts from (default: pooler)",
       kAny, kFixed},
    }},
  };
}
// clang-format on

}  // namespace lockstep
