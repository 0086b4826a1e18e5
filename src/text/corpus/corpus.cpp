#include "text/corpus/corpus.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/digest.h"
#include "base/error.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

/// In text that is split by spaces, a longer run of tokens is a passage that was left unsplit.
constexpr size_t kLongestSpacedWord = 8;

std::string name_of(const std::vector<fs::path>& files) {
  return list_names(std::vector<std::string>(files.begin(), files.end()), 3);
}

}  // namespace

Corpus::Corpus(const std::vector<fs::path>& files, Tokenizer tokenizer, const CorpusOptions& options, const Log& log)
    : tokenizer_(std::move(tokenizer)),
      stretch_(tokenizer_.frame().room(options.max_length, 1)),
      word_list_(options.word_list ? std::optional(WordList(*options.word_list, tokenizer_)) : std::nullopt),
      store_(files, options.input, tokenizer_, options.threads, log) {
  if (token_count() == 0)
    reject("{}: the corpus is empty\nExpected text, with a blank line between documents.", name_of(files));
  if (token_count() < stretch_) {
    reject(
        "{}: the corpus has {}, too few for one sequence of --max-length {}\nAdd text, or pass --max-length {} or "
        "less.",
        name_of(files), count_of(token_count(), "token"), options.max_length,
        token_count() + tokenizer_.frame().size());
  }
  log.note("{}: {}\n{}, {}, {}", name_of(files), store_.description(), count_of(document_count(), "document"),
           count_of(token_count(), "token"), count_of(size(), "sequence"));
  if (options.whole_word) note_chinese_words(log);
}

int32_t Corpus::length(int64_t index) const {
  if (index < 0 || index >= size()) fail("sequence {} is outside the corpus of {}", index, size());
  return tokenizer_.frame().size() +
         static_cast<int32_t>(std::min<int64_t>(stretch_, token_count() - (index * stretch_)));
}

std::vector<int32_t> Corpus::sequence(int64_t index) const {
  std::vector<int32_t> ids(length(index) - tokenizer_.frame().size());
  for (int64_t at = 0; at < std::ssize(ids); ++at) ids[at] = store_.token((index * stretch_) + at).id;
  return tokenizer_.frame().around(ids).ids;
}

std::vector<bool> Corpus::word_starts(int64_t index) const {
  const std::vector<int32_t> ids = sequence(index);
  const size_t first = tokenizer_.frame().opening.size();
  const size_t end = ids.size() - tokenizer_.frame().closing.size();
  std::vector<bool> starts(ids.size(), true);
  for (size_t at = first + 1; at < end; ++at) starts[at] = !tokenizer_.continues_word(ids[at - 1], ids[at]);
  if (!word_list_ && !split_by_spaces()) return starts;

  const auto is_joined = [&](size_t at) {
    return !starts[at] || store_.token((index * stretch_) + static_cast<int64_t>(at - first)).joined;
  };
  for (size_t at = first; at < end;) {
    size_t run_end = at + 1;
    while (run_end < end && is_joined(run_end)) ++run_end;
    const size_t spaced_word = run_end - at <= kLongestSpacedWord ? run_end - at : 1;
    while (at < run_end) {
      const size_t word_end =
          at + (word_list_ ? word_list_->first_word(std::span(ids).subspan(at, run_end - at)) : spaced_word);
      while (++at < word_end) starts[at] = false;
    }
  }
  return starts;
}

uint64_t Corpus::digest() const {
  return Digest().add(store_.summary().digest).add(word_list_ ? word_list_->digest() : 0).value();
}

bool Corpus::split_by_spaces() const {
  // Split text has a space in about half of the gaps between ideographs, and ordinary text in hardly any. Text with a
  // space in every gap has characters, not words, and comes out the same either way.
  return 4 * store_.summary().spaced_ideographs > store_.summary().joined_ideographs;
}

void Corpus::note_chinese_words(const Log& log) const {
  if (word_list_) {
    log.note("Chinese words come from a list of {}", count_of(word_list_->size(), "word"));
  } else if (split_by_spaces()) {
    log.note("the Chinese text is split by spaces, which are taken as the ends of words");
  } else if (10 * store_.summary().joined_ideographs > token_count()) {
    log.warn(
        "--whole-word: the Chinese text is not split into words, so its characters are masked one by one\n"
        "Pass --word-list FILE, with a word a line.");
  }
}

}  // namespace lockstep
