#include "data/table/records.h"

#include "base/error.h"
#include "data/table/kept_columns.h"
#include "data/table/record_source.h"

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

std::unique_ptr<RecordSource> open_records(Lookahead& lines, const RecordRequest& request) {
  const auto allows = [&](const char* format) { return request.options.input_format.value_or(format) == format; };
  std::unique_ptr<RecordSource> source;
  if (allows("jsonl")) source = open_json(lines, request);
  if (!source && allows("table")) source = open_table(lines, request);
  return source ? std::move(source) : std::make_unique<PlainSource>(lines, request);
}

RecordFile read_records(const std::filesystem::path& path, Shape shape, const InputOptions& options,
                        const std::optional<Columns>& trained) {
  const RecordRequest request = checked({shape, options, trained});
  Lookahead lines(path, Detect::from_whole_file, options.encoding, trained ? trained->encoding : std::nullopt);
  const auto source = open_records(lines, request);
  RecordFile file{.layout = source->layout()};
  file.layout.columns.delimiter = options.delimiter;
  file.layout.columns.encoding = options.encoding;
  file.layout.columns.text_named = options.text_column.has_value();
  while (auto record = source->next(true)) file.records.push_back(std::move(*record));
  return file;
}

class RecordStream::State {
 public:
  State(const std::filesystem::path& path, RecordRequest request)
      : request_(checked(std::move(request))),
        lines_(path, Detect::from_start, request_.options.encoding,
               request_.trained ? request_.trained->encoding : std::nullopt),
        source_(open_records(lines_, request_)) {}

  RecordSource& source() { return *source_; }

 private:
  RecordRequest request_;
  Lookahead lines_;
  std::unique_ptr<RecordSource> source_;
};

RecordStream::RecordStream(const std::filesystem::path& path, Shape shape, const InputOptions& options,
                           const std::optional<Columns>& trained)
    : state_(std::make_unique<State>(path, RecordRequest{shape, options, trained})) {}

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
