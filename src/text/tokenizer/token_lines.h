#pragma once

#include <string>
#include <vector>

#include "text/tokenizer/tokenizer.h"

namespace lockstep {

/// Writes encodings as the `tokenize` command prints them. Going through a tree of JSON values would take many times as
/// long as tokenizing does.
class TokenLines {
 public:
  explicit TokenLines(const Tokenizer& tokenizer);

  /// Appends one line: {"tokens", "ids", "segments", "offsets"}. The encoding has its offsets.
  void append(const Encoding& encoding, std::string& lines) const;

 private:
  std::vector<std::string> quoted_;  ///< Each token as a JSON string.
};

}  // namespace lockstep
