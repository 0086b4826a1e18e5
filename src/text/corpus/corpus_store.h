#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "data/input_options.h"
#include "io/cache.h"
#include "text/tokenizer/tokenizer.h"

namespace lockstep {

/// A corpus's stream of tokens in the cache: two bytes a token for a vocabulary of up to 32,768, else four.
class CorpusStore {
 public:
  struct Token {
    int32_t id = 0;
    /// It follows the token before with no space, one of the two is an ideograph, and neither is punctuation.
    bool joined = false;
  };

  struct Summary {
    int64_t documents = 0;
    int64_t joined_ideographs = 0;  ///< Pairs of ideographs with nothing between them.
    int64_t spaced_ideographs = 0;  ///< Pairs with a space between them.
    uint64_t digest = 0;            ///< Of the stream.
  };

  /// Tokenizes the files, unless the cache has them as they are now.
  CorpusStore(const std::vector<std::filesystem::path>& files, const InputOptions& input, const Tokenizer& tokenizer,
              int threads, const Log& log);

  int64_t size() const { return std::ssize(narrow_) + std::ssize(wide_); }
  /// Throws an Error for an id outside the vocabulary, which only damage to the cache can cause.
  Token token(int64_t position) const;
  const Summary& summary() const { return entry_.section<Summary>(kSummary)[0]; }
  /// How the files were read, for the user.
  std::string_view description() const;

 private:
  enum Section { kTokens, kSummary, kDescription };

  CacheEntry entry_;
  int32_t vocabulary_size_;
  std::span<const uint16_t> narrow_;  ///< One of these two is empty.
  std::span<const uint32_t> wide_;
};

}  // namespace lockstep
