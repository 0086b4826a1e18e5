#include "text/corpus/corpus_reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "data/json_objects.h"
#include "data/lookahead.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr size_t kBlockBytes = 1 << 20;
constexpr size_t kPassageBytes = 1 << 16;
constexpr size_t kRecordsAtOnce = 4;  // A record may be a whole book.

/// Where the first passage of `text` ends: ahead of a space or an ideograph, which no token spans.
size_t passage_end(std::string_view text) {
  size_t end = kPassageBytes;
  while (end < text.size() && text[end] != ' ' && !is_chinese(first_character(text.substr(end)).code)) ++end;
  return std::min(end, text.size());
}

}  // namespace

CorpusReader::CorpusReader(const std::vector<fs::path>& files, InputOptions options) : options_(std::move(options)) {
  for (const fs::path& path : files) {
    files_.push_back({path, form_of(path)});
    bytes_total_ += static_cast<int64_t>(fs::file_size(path));
  }
  if (std::ranges::count(files_, Form::records, &File::form) > 0) bytes_total_ = 0;
}

CorpusReader::Form CorpusReader::form_of(const fs::path& path) const {
  LineReader lines(path, Detect::from_start, {.encoding = options_.encoding, .sheet = options_.sheet});
  std::optional<std::string_view> line = lines.next();
  while (line && trim_start(*line).empty()) line = lines.next();
  if (!line) return Form::empty;
  if (lines.is_sheet()) return Form::records;
  if (options_.input_format == "text" && options_.text_column) {
    reject("--text-column: plain text has no columns\nLeave out either this or --input-format text.");
  }
  if (options_.input_format) return options_.input_format == "text" ? Form::plain : Form::records;
  const bool structured = options_.text_column || holds_json_objects(Lookahead(path, Detect::from_start, options_));
  return structured ? Form::records : Form::plain;
}

std::vector<Passage> CorpusReader::next_block() {
  for (block_bytes_ = 0; block_bytes_ < kBlockBytes;) {
    if (lines_) {
      read_line();
    } else if (records_) {
      read_records();
    } else if (files_opened_ < files_.size()) {
      open(files_[files_opened_++]);
    } else {
      break;
    }
  }
  return std::exchange(block_, {});
}

void CorpusReader::open(const File& file) {
  at_document_start_ = true;
  if (file.form == Form::plain) {
    lines_ =
        std::make_unique<LineReader>(file.path, Detect::from_whole_file, LineOptions{.encoding = options_.encoding});
  } else if (file.form == Form::records) {
    records_ = std::make_unique<RecordStream>(file.path, Shape::text, options_);
    describe(records_->layout().description);
    const Accounting& accounting = records_->layout().accounting;
    const auto is_same = [&](const auto& other) { return other.second.table() == accounting.table(); };
    if (std::ranges::none_of(accounts_, is_same)) accounts_.emplace_back(file.path.string(), accounting);
  } else {
    describe(fmt::format("{} is empty", file.path.filename().string()));
  }
}

void CorpusReader::read_line() {
  const std::optional<std::string_view> line = lines_->next();
  if (!line) {
    describe(fmt::format("plain text ({})", lines_->description()));
    bytes_read_ += lines_->bytes_total();
    lines_.reset();
  } else if (trim_start(*line).empty()) {
    at_document_start_ = true;
  } else {
    add_text(*line);
  }
}

void CorpusReader::read_records() {
  const std::vector<Record> records = records_->next(kRecordsAtOnce);
  if (records.empty()) records_.reset();
  for (const Record& record : records) {
    at_document_start_ = true;
    add_text(record.text);
    if (record.text_pair) add_text(*record.text_pair);
    bytes_read_ += std::ssize(record.text) + (record.text_pair ? std::ssize(*record.text_pair) : 0);
  }
}

void CorpusReader::add_text(std::string_view text) {
  block_bytes_ += text.size();
  while (!text.empty()) {
    const size_t end = passage_end(text);
    block_.push_back({std::string(text.substr(0, end)), std::exchange(at_document_start_, false)});
    block_bytes_ += sizeof(Passage);
    text.remove_prefix(end);
  }
}

void CorpusReader::describe(const std::string& form) {
  if (std::ranges::count(descriptions_, form) == 0) descriptions_.push_back(form);
}

void CorpusReader::report(const Log& log) const {
  for (const auto& [file, accounting] : accounts_) {
    if (!accounting.columns.empty()) log.note("{}:", file);
    accounting.report(file, log);
  }
}

std::string CorpusReader::description() const { return list_names(descriptions_, 4); }

}  // namespace lockstep
