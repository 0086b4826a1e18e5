#include "text/corpus/recorded_corpus.h"

#include <algorithm>
#include <array>

#include "base/digest.h"
#include "base/error.h"
#include "store/foreign/tensorflow/tfrecord.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr int kRecordedVersion = 1;
constexpr size_t kNumbersAtOnce = 1 << 18;

const std::vector<int64_t>& feature_of(const TfRecords& records, const char* name) {
  const auto found = records.features().find(name);
  if (found != records.features().end() && !found->second.empty()) return found->second;
  std::vector<std::string> names;
  for (const auto& [other, values] : records.features()) names.push_back(quote(other));
  reject(
      "{}: it has no {}, but only {}\nExpected token_ids and mask_ids, as bert4keras writes them for RoBERTa. "
      "Otherwise train on the text itself.",
      records.where(), name, list_names(names));
}

/// An entry of mask_ids is 0 where the token is no target, and otherwise the id that the model sees, plus 1.
MaskedSequence unpack_record(const TfRecords& records, const Tokenizer& tokenizer) {
  const std::vector<int64_t>& ids = feature_of(records, "token_ids");
  const std::vector<int64_t>& masks = feature_of(records, "mask_ids");
  if (ids.size() != masks.size())
    reject("{}: it has {} token_ids and {} mask_ids", records.where(), ids.size(), masks.size());
  constexpr std::string_view kAdvice = "Give a --model with the vocabulary that the records were made with.";
  if (const std::vector<int32_t>& opening = tokenizer.frame().opening; !opening.empty() && ids[0] != opening[0]) {
    reject("{}: it starts with the id {}, and the model's {} is {}\n{}", records.where(), ids[0],
           tokenizer.token(opening[0]), opening[0], kAdvice);
  }
  const auto checked = [&](int64_t id) {
    if (id < 0 || id >= tokenizer.size())
      reject("{}: the id {} is outside the vocabulary of {}\n{}", records.where(), id, tokenizer.size(), kAdvice);
    return static_cast<int32_t>(id);
  };

  size_t length = ids.size();
  while (length > 1 && ids[length - 1] == tokenizer.pad_id().value_or(0) && masks[length - 1] == 0) --length;
  MaskedSequence sequence;
  for (size_t at = 0; at < length; ++at) {
    sequence.input_ids.push_back(checked(masks[at] > 0 ? masks[at] - 1 : masks[at] < 0 ? masks[at] : ids[at]));
    if (masks[at] == 0) continue;
    sequence.positions.push_back(static_cast<int32_t>(at));
    sequence.targets.push_back(checked(ids[at]));
  }
  return sequence;
}

/// Returns whether it was too long.
bool cut_record(MaskedSequence& sequence, int max_length) {
  if (std::ssize(sequence.input_ids) <= max_length) return false;
  sequence.input_ids.erase(sequence.input_ids.begin() + max_length - 1, sequence.input_ids.end() - 1);
  std::erase_if(sequence.positions, [&](int32_t position) { return position >= max_length - 1; });
  sequence.targets.resize(sequence.positions.size());
  return true;
}

}  // namespace

RecordedCorpus::RecordedCorpus(const std::vector<fs::path>& files, const Tokenizer& tokenizer, int max_length,
                               const Log& log)
    : entry_(CacheEntry::open(
          {"records", kRecordedVersion, files, Digest().add(tokenizer.digest()).add(max_length).value()}, log,
          [&](CacheWriter& cache) { build(files, tokenizer, max_length, log, cache); })),
      records_(entry_.section<Record>(kRecords)) {
  const std::string names = list_names(std::vector<std::string>(files.begin(), files.end()), 3);
  if (summary().targets == 0) reject("{}: no record has a masked token, so there is nothing to learn", names);
  log.note("{}: TFRecords, with their own masks\n{}, {}, {} masked{}", names, count_of(size(), "sequence"),
           count_of(summary().tokens, "token"), summary().targets,
           summary().cut > 0 ? fmt::format("; {} cut to --max-length {}", summary().cut, max_length) : "");
}

void RecordedCorpus::build(const std::vector<fs::path>& files, const Tokenizer& tokenizer, int max_length,
                           const Log& log, CacheWriter& cache) {
  std::vector<Record> all;
  std::vector<int32_t> pending;
  Summary summary;
  Digest digest;
  for (const fs::path& file : files) {
    TfRecords records(file);
    Progress progress(log, "read " + file.filename().string(), "B", records.source().size());
    while (records.next()) {
      MaskedSequence sequence = unpack_record(records, tokenizer);
      summary.cut += cut_record(sequence, max_length) ? 1 : 0;
      const Record& record =
          all.emplace_back(summary.tokens + (2 * summary.targets), static_cast<int32_t>(sequence.input_ids.size()),
                           static_cast<int32_t>(sequence.targets.size()));
      summary.tokens += record.tokens;
      summary.targets += record.targets;
      for (const std::vector<int32_t>* numbers : {&sequence.input_ids, &sequence.positions, &sequence.targets}) {
        pending.insert(pending.end(), numbers->begin(), numbers->end());
        digest.add_all(*numbers);
      }
      if (pending.size() >= kNumbersAtOnce) cache.append(std::exchange(pending, {}));
      progress.update(records.source().position());
    }
  }
  summary.digest = digest.value();
  cache.append(pending);
  cache.end_section();
  cache.append(all);
  cache.end_section();
  cache.append(std::array{summary});
  cache.end_section();
}

MaskedSequence RecordedCorpus::sequence(int64_t index) const {
  const Record& record = records_[index];
  const auto ids = entry_.section<int32_t>(kNumbers).begin() + record.first_number;
  const auto positions = ids + record.tokens;
  const auto targets = positions + record.targets;
  return {{ids, positions}, {positions, targets}, {targets, targets + record.targets}};
}

}  // namespace lockstep
