#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/tagged/tagged.h"

namespace lockstep {

/// A span as a file has it, before it is known what its offsets count.
struct GivenSpan {
  int64_t start = 0;
  int64_t end = 0;
  std::string type;
  std::optional<std::string> text;  ///< What it must cover.
  std::vector<std::string> hints;   ///< Other strings beside it, of which one may be what it covers.
  bool inclusive = false;           ///< The format itself says that the end is.
  int64_t line = 0;                 ///< Where it is not its sentence's.
};

/// A sentence whose `entities` are still to be made from `spans`.
struct GivenSentence {
  TaggedSentence sentence;
  std::vector<GivenSpan> spans;
  std::vector<std::string> tokens;  ///< Any that stand beside the text.
  bool joined = false;              ///< The file has only those, and the text is made of them.
};

/// Fills in the entities of a file's sentences. Offsets count code points with the end exclusive, unless `convention`
/// names another way, or another plainly fits the texts where that does not. Returns what to add to the file's
/// description, and warns where doubt remains. Throws an InputError for a span that does not fit its text.
std::string place_spans(std::span<GivenSentence> sentences, const std::optional<std::string>& convention,
                        const std::string& file, Accounting& accounting);

}  // namespace lockstep
