#include "text/corpus/corpus_store.h"

#include <algorithm>
#include <deque>
#include <future>
#include <utility>

#include "base/digest.h"
#include "base/error.h"
#include "text/corpus/corpus_reader.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr int kVersion = 1;
/// A single thread reads the files, and it can't keep more tokenizing threads than this busy.
constexpr int kMostThreads = 32;

// A token is stored as twice its id, plus 1 if it is joined.
constexpr uint32_t kNewDocument = UINT32_MAX;

bool fits_two_bytes(int32_t vocabulary_size) { return vocabulary_size <= 1 << 15; }

struct TokenBlock {
  std::vector<uint32_t> codes;  ///< With kNewDocument ahead of each document.
  int64_t joined_ideographs = 0;
  int64_t spaced_ideographs = 0;
};

/// Marks the joined tokens among the last in `block`, which came from `text`.
void mark_joins(const std::u32string& text, const std::vector<Span>& offsets, TokenBlock& block) {
  const std::span codes = std::span(block.codes).last(offsets.size());
  for (size_t i = 0, end = 0; i < offsets.size(); ++i) {
    if (offsets[i].start == offsets[i].end) continue;  // White space.
    const size_t last_end = std::exchange(end, offsets[i].end);
    if (last_end == 0) continue;
    const char32_t before = text[last_end - 1];
    const char32_t after = text[offsets[i].start];
    if (!is_chinese(before) && !is_chinese(after)) continue;
    const bool both = is_chinese(before) && is_chinese(after);
    if (std::cmp_greater(offsets[i].start, last_end)) {
      if (both && text[last_end] != '\n') ++block.spaced_ideographs;
    } else if (both || kind_of(is_chinese(before) ? after : before) != CharacterKind::punctuation) {
      codes[i] |= 1;
      if (both && std::cmp_equal(offsets[i].start, last_end)) ++block.joined_ideographs;
    }
  }
}

TokenBlock tokenize(const std::vector<Passage>& passages, const Tokenizer& tokenizer) {
  TokenBlock block;
  std::vector<int32_t> ids;
  std::vector<Span> offsets;
  for (const Passage& passage : passages) {
    // Offsets take time, and only ideographs need them. Those start with this byte or a higher one.
    const bool may_be_chinese = std::ranges::any_of(passage.text, [](unsigned char byte) { return byte >= 0xE3; });
    ids.clear();
    offsets.clear();
    tokenizer.split(passage.text, ids, may_be_chinese ? &offsets : nullptr,
                    passage.starts_document ? Place::alone : Place::after_space);
    if (passage.starts_document) block.codes.push_back(kNewDocument);
    for (const int32_t id : ids) block.codes.push_back(2 * static_cast<uint32_t>(id));
    if (may_be_chinese) mark_joins(code_points(passage.text), offsets, block);
  }
  return block;
}

/// Joins blocks into the stream, with the token that ends a text between documents that have tokens.
class StreamWriter {
 public:
  StreamWriter(CacheWriter& file, const Tokenizer& tokenizer)
      : file_(file), separator_(2 * tokenizer.end_id()), narrow_(fits_two_bytes(tokenizer.size())) {}

  void add(const TokenBlock& block) {
    summary_.joined_ideographs += block.joined_ideographs;
    summary_.spaced_ideographs += block.spaced_ideographs;
    for (const uint32_t code : block.codes) {
      const bool first_of_document = std::exchange(at_document_start_, code == kNewDocument);
      if (code == kNewDocument) continue;
      if (first_of_document && summary_.documents++ > 0) push(separator_);
      push(code);
    }
  }

  CorpusStore::Summary finish() {
    flush();
    summary_.digest = digest_.value();
    return summary_;
  }

 private:
  /// Of a fixed size, so that the digest does not depend on where blocks and files end.
  static constexpr size_t kChunk = 1 << 18;

  void push(uint32_t code) {
    chunk_.push_back(code);
    if (chunk_.size() == kChunk) flush();
  }

  void flush() {
    digest_.add_all(chunk_);
    narrow_ ? file_.append(std::vector<uint16_t>(chunk_.begin(), chunk_.end())) : file_.append(chunk_);
    chunk_.clear();
  }

  CacheWriter& file_;
  uint32_t separator_;
  bool narrow_;
  bool at_document_start_ = true;
  std::vector<uint32_t> chunk_;
  Digest digest_;
  CorpusStore::Summary summary_;
};

/// Memory holds one block of text and its tokens for each thread.
void build(CorpusReader reader, const Tokenizer& tokenizer, int threads, const Log& log, CacheWriter& file) {
  Progress progress(log, "tokenizing", "B", reader.bytes_total());
  StreamWriter stream(file, tokenizer);
  std::deque<std::future<TokenBlock>> running;
  for (std::vector<Passage> block; !(block = reader.next_block()).empty();) {
    TokenBlock oldest;
    if (std::ssize(running) == std::clamp(threads, 1, kMostThreads)) {
      oldest = running.front().get();
      running.pop_front();
    }
    running.push_back(std::async(std::launch::async, tokenize, std::move(block), tokenizer));
    stream.add(oldest);
    progress.update(reader.bytes_read());
  }
  for (auto& block : running) stream.add(block.get());
  reader.report(log);

  const CorpusStore::Summary summary = stream.finish();
  file.end_section();
  file.append(std::span(&summary, 1));
  file.end_section();
  file.append(reader.description());
  file.end_section();
}

uint64_t settings_of(const InputOptions& input, const Tokenizer& tokenizer) {
  Digest digest;
  for (const auto& option :
       {input.text_column, input.text_pair_column, input.input_format, input.delimiter, input.encoding}) {
    digest.add(option.value_or(""));
  }
  if (input.sheet) digest.add(*input.sheet);
  return digest.add(input.header.has_value()).add(input.header.value_or(false)).add(tokenizer.digest()).value();
}

}  // namespace

CorpusStore::CorpusStore(const std::vector<fs::path>& files, const InputOptions& input, const Tokenizer& tokenizer,
                         int threads, const Log& log)
    : entry_(CacheEntry::open(
          {"corpus", kVersion, files, settings_of(input, tokenizer)}, log,
          [&](CacheWriter& file) { build(CorpusReader(files, input), tokenizer, threads, log, file); })),
      vocabulary_size_(tokenizer.size()) {
  if (fits_two_bytes(vocabulary_size_)) {
    narrow_ = entry_.section<uint16_t>(kTokens);
  } else {
    wide_ = entry_.section<uint32_t>(kTokens);
  }
}

CorpusStore::Token CorpusStore::token(int64_t position) const {
  const uint32_t code = wide_.empty() ? narrow_[position] : wide_[position];
  const auto id = static_cast<int32_t>(code / 2);
  if (id >= vocabulary_size_)
    fail("{}: the cached corpus is damaged\nDelete this file, and run the command again.", entry_.path().string());
  return {id, code % 2 == 1};
}

std::string_view CorpusStore::description() const {
  const auto text = entry_.section<char>(kDescription);
  return {text.data(), text.size()};
}

}  // namespace lockstep
