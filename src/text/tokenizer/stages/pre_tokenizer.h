#pragma once

#include <functional>
#include <vector>

#include "text/tokenizer/settings.h"
#include "text/tokenizer/stages/aligned_text.h"

namespace lockstep {

/// A text, and the words of it that the model will cut into tokens one by one.
struct Words {
  AlignedText text;
  std::vector<ByteRange> ranges;  ///< Ascending, and none empty.
};

/// Cuts `words` finer, or rewrites them. `spare` is for its own use.
using PreTokenizer = std::function<void(Words& words, Words& spare)>;

/// The steps of the stage "pre_tokenizer", in order. Throws an InputError for a component that we lack.
std::vector<PreTokenizer> read_pre_tokenizers(const Settings& stages);

/// When a Metaspace puts its sign ahead of a text.
enum class PrependScheme : uint8_t { always, first, never };

PrependScheme read_prepend_scheme(const Settings& metaspace);

}  // namespace lockstep
