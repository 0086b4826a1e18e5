#include "tasks/common/text_files.h"

#include <unordered_set>

#include "base/digest.h"
#include "tasks/common/holdout.h"

namespace lockstep {
namespace {

Layout append_file(const std::string& path, Shape shape, const std::optional<Columns>& trained, const Context& context,
                   std::vector<SourcedRecord>& records) {
  RecordFile file = read_records(path, shape, context.options.get<InputOptions>(), trained);
  context.log.note("{}: {}; {}", path, count_of(std::ssize(file.records), "row"), file.layout.description);
  if (trained && trained->text_pair.has_value() != file.layout.columns.text_pair.has_value()) {
    const auto kind = [](const Columns& columns) { return columns.text_pair ? "pairs of texts" : "single texts"; };
    reject("{}: found {}, but the training data has {}\nName the columns with --text-column and --text-pair-column.",
           path, kind(file.layout.columns), kind(*trained));
  }
  for (Record& record : file.records) records.push_back({std::move(record), path});
  return file.layout;
}

/// Beside a file with lists of labels, "a,b" in another is hardly one label.
void check_no_commas(const std::vector<SourcedRecord>& records, const std::vector<std::string_view>& files) {
  for (const SourcedRecord& record : records) {
    if (std::ranges::count(files, record.file) == 0 || record.labels[0].find(',') == std::string::npos) continue;
    reject("{}:{}: the label {} could be one label or several\nPass --multi-label to split it at commas.", record.file,
           record.line, quote(record.labels[0]));
  }
}

void report_overlap(const TextData& data, const Log& log) {
  const auto key = [](const Record& record) {
    return Digest().add(record.text).add(record.text_pair.value_or("")).value();
  };
  std::unordered_set<uint64_t> seen;
  for (const Record& record : data.training) seen.insert(key(record));
  const int64_t shared =
      std::ranges::count_if(data.validation, [&](const Record& record) { return seen.contains(key(record)); });
  log.note("overlap: {} of {} also {} in the training data", shared,
           count_of(std::ssize(data.validation), "validation example"), shared == 1 ? "occurs" : "occur");
}

}  // namespace

Excerpt SourcedRecord::excerpt() const {
  return {fmt::format("{}:{}", file, line), shortened(text) + (text_pair ? '\n' + shortened(*text_pair) : "")};
}

TextData read_training_data(Shape shape, const Context& context) {
  const auto& files = context.options.get<FileOptions>();
  TextData data;
  std::vector<std::string_view> unsplit;  // The files whose label cells were each taken whole.
  const auto append = [&](const std::string& path, std::vector<SourcedRecord>& records) {
    const bool first = data.training.empty();
    const Layout layout =
        append_file(path, shape, first ? std::nullopt : std::optional(data.layout.columns), context, records);
    if (first) data.layout = layout;
    if (!layout.several_labels) unsplit.emplace_back(path);
    return layout.several_labels;
  };
  for (const std::string& path : files.train) {
    if (append(path, data.training)) data.layout.several_labels = true;
  }
  if (files.valid) append(*files.valid, data.validation);
  if (data.layout.several_labels) check_no_commas(data.training, unsplit);
  if (files.valid_fraction) data.validation = hold_out(data.training, *files.valid_fraction, context.seed());
  if (!data.validation.empty()) report_overlap(data, context.log);
  return data;
}

TextData read_evaluation_data(Shape shape, const Pretrained& model, const Context& context) {
  TextData data;
  data.layout = append_file(*context.options.get<FileOptions>().data, shape,
                            model.card ? model.card->columns : std::nullopt, context, data.validation);
  return data;
}

void TokenCounts::add(const Encoding& encoding, const Tokenizer& tokenizer) {
  ++examples;
  tokens += std::ssize(encoding.ids);
  unknown += std::ranges::count(encoding.ids, tokenizer.unknown_id());
  truncated += encoding.truncated ? 1 : 0;
}

void TokenCounts::report(std::string_view title, const Pretrained& model, const Log& log) const {
  log.note("{}: {}, {}; {} truncated to {} tokens", title, count_of(examples, "example"), count_of(tokens, "token"),
           truncated, model.max_length);
  if (unknown * 10 > tokens) {
    log.warn("{}% of those tokens are not in the vocabulary of {}\nA --model for this text's language will do better.",
             unknown * 100 / tokens, model.source->name());
  }
}

}  // namespace lockstep
