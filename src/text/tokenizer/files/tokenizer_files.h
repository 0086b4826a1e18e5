#pragma once

#include <filesystem>
#include <optional>

#include "store/model_source.h"
#include "text/tokenizer/spec.h"

namespace lockstep {

/// Reads what Transformers 2 to 5 save: a `tokenizer.json`, or else a `vocab.txt`, a `vocab.json` with its
/// `merges.txt`, or a SentencePiece model. Throws an InputError for a tokenizer of another kind.
TokenizerSpec read_tokenizer_files(ModelSource& source, std::optional<bool> lower_case, const Log& log);

/// Writes `tokenizer_config.json`, with `vocab.txt` for BERT's tokenizer and `tokenizer.json` for any other.
void write_tokenizer_files(const TokenizerSpec& spec, const std::filesystem::path& folder, int max_length);

}  // namespace lockstep
