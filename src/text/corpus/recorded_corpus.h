#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "io/cache.h"
#include "text/corpus/masking.h"

namespace lockstep {

/// Sequences that come tokenized and masked, in bert4keras's TFRecords. They are checked once, into the cache, and
/// mapped from there without their padding. Safe to read from several threads.
class RecordedCorpus {
 public:
  /// A sequence of more than `max_length` tokens is cut, and keeps its last one. Every worker may call this at once.
  /// Notes what was read. Throws an InputError that names the record, for damage or for ids of another vocabulary.
  RecordedCorpus(const std::vector<std::filesystem::path>& files, const Tokenizer& tokenizer, int max_length,
                 const Log& log);

  int64_t size() const { return std::ssize(records_); }
  int32_t length(int64_t index) const { return records_[index].tokens; }
  MaskedSequence sequence(int64_t index) const;
  /// Of the sequences and their masks.
  uint64_t digest() const { return summary().digest; }

 private:
  /// Its numbers are the input ids, the targets' positions and the targets.
  struct Record {
    int64_t first_number;
    int32_t tokens;
    int32_t targets;
  };
  struct Summary {
    int64_t tokens = 0;
    int64_t targets = 0;
    int64_t cut = 0;
    uint64_t digest = 0;
  };
  enum Section { kNumbers, kRecords, kSummary };

  static void build(const std::vector<std::filesystem::path>& files, const Tokenizer& tokenizer, int max_length,
                    const Log& log, CacheWriter& cache);
  const Summary& summary() const { return entry_.section<Summary>(kSummary)[0]; }

  CacheEntry entry_;
  std::span<const Record> records_;
};

}  // namespace lockstep
