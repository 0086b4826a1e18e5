#pragma once

#include <filesystem>

#include "text/tokenizer/spec.h"

namespace lockstep {

/// The `tokenizers` library's own file. Its "added_tokens" stay among the spec's stages, to be read with those that the
/// other files list.
TokenizerSpec read_tokenizer_json(const std::filesystem::path& path);
void write_tokenizer_json(const std::filesystem::path& path, const TokenizerSpec& spec);

}  // namespace lockstep
