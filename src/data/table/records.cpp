#include "data/table/records.h"

#include <algorithm>

#include "base/error.h"
#include "data/cells.h"
#include "data/table/kept_columns.h"
#include "data/table/record_source.h"
#include "data/table/table_heading.h"

namespace lockstep {
namespace {

/// One text a line.
class PlainSource final : public RecordSource {
 public:
  PlainSource(Lookahead& lines, const RecordRequest& request)
      : lines_(lines),
        layout_{.columns = {.text = {.number = 1}, .count = 1},
                .description = fmt::format("plain text ({}), one text a line", lines.description())} {
    const std::vector<std::string> names{"text"};
    layout_.kept = keys_of(find_kept_columns(names, request.options.keep_columns, lines.name()));
    if (!request.options.input_format) check_form(request);
    if (!request.needs_pair()) return;
    reject(
        "{}: found one text, {}, but the model was trained on pairs of texts\n"
        "Put a tab between the two texts, or write {{\"text\": ..., \"text_pair\": ...}}.",
        lines.where(lines.line_number()), quote(lines.held().front()));
  }

  const Layout& layout() const override { return layout_; }

  std::optional<Record> next(bool wait) override {
    if (!lines_.skip_blank(wait)) return std::nullopt;
    Record record{.text = *lines_.peek(), .line = lines_.line_number()};
    for (const std::string& key : layout_.kept) record.kept[key] = record.text;
    lines_.drop();
    return record;
  }

 private:
  void check_form(const RecordRequest& request) {
    std::vector<Row> rows;
    for (size_t i = 0; i < lines_.held().size(); ++i) {
      const std::string& line = lines_.held()[i];
      if (!is_blank(line)) rows.push_back({.cells = {line}, .line = lines_.line_number() + static_cast<int64_t>(i)});
    }
    check_headerless(rows, request, lines_.name(), layout_.accounting);
    for (const char delimiter : {',', ';', '|'}) {
      const auto starts_with_cell = [&](const Row& row) {
        const std::string& line = row.cells.front();
        const size_t at = line.find(delimiter);
        return at < line.size() - 1 && line.find(' ') > at + 1 && is_ascii(line.substr(0, at));
      };
      if (rows.size() < 2 || !std::ranges::all_of(rows, starts_with_cell)) continue;
      layout_.accounting.warn(
          "every line starts with a word and {}, and is read whole as one text\n"
          "If this is a table, pass --delimiter {}; if not, --input-format text.",
          quote(std::string(1, delimiter)), delimiter_name(delimiter));
    }
  }

  Lookahead& lines_;
  Layout layout_;
};

RecordRequest checked(RecordRequest request) {
  const auto& format = request.options.input_format;
  const bool plain_will_do = request.shape == Shape::text;
  if (format && format != "table" && format != "jsonl" && (format != "text" || !plain_will_do)) {
    reject("--input-format: {} does not suit this task\nGive {}.", quote(*format),
           plain_will_do ? "table, jsonl or text" : "table or jsonl");
  }
  return request;
}

}  // namespace

/// A source, with all that must outlive it.
class OpenRecords {
 public:
  OpenRecords(const std::filesystem::path& path, Detect detect, RecordRequest request)
      : request_(checked(std::move(request))) {
    std::error_code unreadable;  // The reader of lines says why.
    if (path != "-" && std::filesystem::is_directory(path, unreadable)) {
      source_ = open_class_folders(path, request_);
      return;
    }
    lines_.emplace(path, detect, request_.options, request_.trained ? request_.trained->encoding : std::nullopt);
    source_ = open_records(*lines_, request_);
  }

  RecordSource& source() { return *source_; }

 private:
  RecordRequest request_;
  std::optional<Lookahead> lines_;
  std::unique_ptr<RecordSource> source_;
};

std::unique_ptr<RecordSource> open_records(Lookahead& lines, const RecordRequest& request) {
  const auto allows = [&](const char* format) { return request.options.input_format.value_or(format) == format; };
  std::unique_ptr<RecordSource> source;
  if (allows("jsonl")) source = open_json(lines, request);
  if (!source && !request.options.input_format) source = open_fasttext(lines, request);
  if (!source && allows("table")) source = open_table(lines, request);
  return source ? std::move(source) : std::make_unique<PlainSource>(lines, request);
}

class RecordStream::State : public OpenRecords {
 public:
  using OpenRecords::OpenRecords;
};

RecordFile read_records(const std::filesystem::path& path, Shape shape, const InputOptions& options,
                        const std::optional<Columns>& trained) {
  OpenRecords open(path, Detect::from_whole_file, {shape, options, trained});
  RecordFile file;
  while (auto record = open.source().next(true)) file.records.push_back(std::move(*record));
  file.layout = open.source().layout();
  if (file.records.empty()) {
    reject("{}: every row is left out\n{}\nCheck --missing-labels and --label-column.", path.string(),
           file.layout.accounting.table());
  }
  file.layout.columns.delimiter = options.delimiter;
  file.layout.columns.encoding = options.encoding;
  file.layout.columns.text_named = options.text_column.has_value();
  return file;
}

RecordStream::RecordStream(const std::filesystem::path& path, Shape shape, const InputOptions& options,
                           const std::optional<Columns>& trained)
    : state_(std::make_unique<State>(path, Detect::from_start, RecordRequest{shape, options, trained})) {}

RecordStream::~RecordStream() = default;

const Layout& RecordStream::layout() const { return state_->source().layout(); }

std::vector<Record> RecordStream::next(size_t most) {
  std::vector<Record> records;
  while (records.size() < most) {
    std::optional<Record> record = state_->source().next(/*wait=*/records.empty());
    if (!record) break;
    records.push_back(std::move(*record));
  }
  return records;
}

}  // namespace lockstep
