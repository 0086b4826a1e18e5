#include "data/tagged/tagged.h"

#include "data/json_objects.h"
#include "data/table/record_source.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {
namespace {

/// The texts of a table or of plain text.
class TextSource final : public TaggedSource {
 public:
  TextSource(Lookahead& lines, const InputOptions& options)
      : request_{.options = options, .trained = Columns{.text = {.name = "text"}}},  // One text a row, never a pair.
        records_(open_records(lines, request_)) {}

  std::string description() const override { return records_->layout().description; }

  std::optional<TaggedSentence> next(bool wait) override {
    std::optional<Record> record = records_->next(wait);
    if (!record) return std::nullopt;
    return TaggedSentence{.text = std::move(record->text), .line = record->line};
  }

 private:
  RecordRequest request_;
  std::unique_ptr<RecordSource> records_;
};

std::unique_ptr<TaggedSource> open_tagged(Lookahead& lines, const InputOptions& options, Annotations annotations,
                                          const std::optional<Columns>& trained) {
  const bool required = annotations == Annotations::required;
  const std::optional<std::string>& format = options.input_format;
  if (format ? format == "jsonl" : holds_json_objects(lines))
    return open_tagged_json(lines, options, annotations, trained);
  if (format ? format == "conll" : required || holds_conll(lines))
    return open_conll(lines, options, annotations, trained);
  if (!required && (!format || format == "text" || format == "table"))
    return std::make_unique<TextSource>(lines, options);
  reject("--input-format: {} does not suit this task\nGive {}.", quote(*format),
         required ? "conll or jsonl" : "conll, jsonl, table or text");
}

std::optional<Columns> named_columns(const InputOptions& options, int width) {
  if (!options.text_column && !options.label_column && !options.encoding) return std::nullopt;
  return Columns{.text = {options.text_column.value_or("")},
                 .label = Column{options.label_column.value_or("")},
                 .count = width,
                 .encoding = options.encoding};
}

}  // namespace

TaggedFile read_tagged(const std::filesystem::path& path, const InputOptions& options,
                       const std::optional<Columns>& trained) {
  Lookahead lines(path, Detect::from_whole_file, options.encoding, trained ? trained->encoding : std::nullopt);
  const auto source = open_tagged(lines, options, Annotations::required, trained);
  TaggedFile file{.description = source->description(), .columns = named_columns(options, source->width())};
  while (auto sentence = source->next(true)) file.sentences.push_back(std::move(*sentence));
  if (file.sentences.empty()) reject("{}: the file holds no sentences", lines.name());
  return file;
}

class TaggedStream::State {
 public:
  State(const std::filesystem::path& path, const InputOptions& options, const std::optional<Columns>& trained)
      : lines_(path, Detect::from_start, options.encoding, trained ? trained->encoding : std::nullopt),
        source_(open_tagged(lines_, options, Annotations::ignored, trained)),
        description_(source_->description()) {}

  TaggedSource& source() { return *source_; }
  const std::string& description() const { return description_; }

 private:
  Lookahead lines_;
  std::unique_ptr<TaggedSource> source_;
  std::string description_;
};

TaggedStream::TaggedStream(const std::filesystem::path& path, const InputOptions& options,
                           const std::optional<Columns>& trained)
    : state_(std::make_unique<State>(path, options, trained)) {}

TaggedStream::~TaggedStream() = default;

const std::string& TaggedStream::description() const { return state_->description(); }

std::vector<TaggedSentence> TaggedStream::next(size_t most) {
  std::vector<TaggedSentence> sentences;
  while (sentences.size() < most) {
    std::optional<TaggedSentence> sentence = state_->source().next(/*wait=*/sentences.empty());
    if (!sentence) break;
    sentences.push_back(std::move(*sentence));
  }
  return sentences;
}

}  // namespace lockstep
