#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "data/input_options.h"
#include "text/corpus/corpus_store.h"
#include "text/corpus/word_list.h"
#include "text/tokenizer/tokenizer.h"

namespace lockstep {

struct CorpusOptions {
  InputOptions input;
  int max_length = 128;     ///< Of a sequence, special tokens included.
  int threads = 1;          ///< For tokenizing. The result does not depend on it.
  bool whole_word = false;  ///< Words will be masked, so note how Chinese ones are found.
  std::optional<std::filesystem::path> word_list;
};

/// Text to pretrain on, tokenized once into the cache and mapped from there. Safe to read from several threads.
///
/// The documents of all files form one stream of tokens, with the token that ends a text between one document and the
/// next. Sequence i is the i-th stretch of that stream in the tokenizer's frame. Only the last is short of
/// `max_length`.
class Corpus {
 public:
  /// Every worker may call this at once. Notes what was read. Throws an InputError for a bad file, an empty corpus, or
  /// one too short to fill a sequence.
  Corpus(const std::vector<std::filesystem::path>& files, Tokenizer tokenizer, const CorpusOptions& options,
         const Log& log);

  /// The number of sequences.
  int64_t size() const { return (store_.size() + stretch_ - 1) / stretch_; }
  /// The number of tokens in a sequence, without reading it.
  int32_t length(int64_t index) const;
  /// [tokens]. The frame's closing marks a cut, not the end of a document: a causal model should not learn it.
  std::vector<int32_t> sequence(int64_t index) const;
  /// [tokens]; whether each token of that sequence starts a word. A later piece does not, nor a later character of
  /// a Chinese word. Those words come from the word list, or else from the text if it is split by spaces.
  std::vector<bool> word_starts(int64_t index) const;

  const Tokenizer& tokenizer() const { return tokenizer_; }
  int64_t token_count() const { return store_.size(); }
  int64_t document_count() const { return store_.summary().documents; }
  /// Of the tokens and the word list, whatever the files' names, times and formats.
  uint64_t digest() const;

 private:
  void note_chinese_words(const Log& log) const;
  bool split_by_spaces() const;

  Tokenizer tokenizer_;
  int32_t stretch_;
  std::optional<WordList> word_list_;
  CorpusStore store_;
};

}  // namespace lockstep
