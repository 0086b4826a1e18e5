#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.h"
#include "text/tokenizer/tokenizer.h"

namespace lockstep {

/// A sequence as a masked language model sees it, and what the model must find.
struct MaskedSequence {
  std::vector<int32_t> input_ids;  ///< [tokens]
  std::vector<int32_t> positions;  ///< [targets], ascending.
  std::vector<int32_t> targets;    ///< [targets]; the ids that stood at those positions.
};

/// BERT's masking. Each token, or each word, is a target with probability `rate`, so a sequence may have none. A target
/// token becomes [MASK] (80%), a random token (10%), or stays (10%). A special token is never a target or a
/// replacement.
class Masker {
 public:
  /// Throws an InputError if the vocabulary has no [MASK], or `rate` is not above 0 and at most 1.
  Masker(Tokenizer tokenizer, double rate);

  /// A pure function of its arguments: narrow `random` to the epoch and the sequence.
  /// `word_starts` ([tokens], from Corpus::word_starts) masks whole words; left empty, tokens are masked one by one.
  MaskedSequence mask(Random random, std::span<const int32_t> ids, const std::vector<bool>& word_starts = {}) const;

 private:
  int32_t disguise(int32_t id, Random random) const;

  Tokenizer tokenizer_;
  double rate_;
  std::vector<int32_t> ordinary_ids_;
};

}  // namespace lockstep
