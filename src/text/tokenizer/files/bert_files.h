#pragma once

#include <filesystem>
#include <optional>

#include "store/model_source.h"
#include "text/tokenizer/spec.h"

namespace lockstep {

/// Gives `spec` BERT's stages, and the vocabulary of any vocab.txt. It holds what tokenizer.json says, if there is one,
/// and `config` and the flag `lower_case` overrule that.
void read_bert_files(ModelSource& source, const Settings& config, std::optional<bool> lower_case, const Log& log,
                     TokenizerSpec& spec);

}  // namespace lockstep
