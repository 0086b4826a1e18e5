#include "data/tagged/tagged.h"

#include <array>

#include "data/json_objects.h"
#include "data/table/record_source.h"
#include "data/tagged/tag_reader.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {
namespace {

/// The texts of a table or of plain text.
class TextSource final : public TaggedSource {
 public:
  TextSource(Lookahead& lines, const InputOptions& options, const std::string& usual_name)
      : request_{.options = options,
                 .trained = Columns{.text = {.name = usual_name}}},  // One text a row, never a pair.
        records_(open_records(lines, request_)) {}

  Layout layout() const override { return records_->layout(); }

  std::optional<GivenSentence> next(bool wait) override {
    std::optional<Record> record = records_->next(wait);
    if (!record) return std::nullopt;
    return GivenSentence{{.text = std::move(record->text), .line = record->line, .kept = std::move(record->kept)}};
  }

 private:
  RecordRequest request_;
  std::unique_ptr<RecordSource> records_;
};

std::unique_ptr<TaggedSource> open_texts(Lookahead& lines, const TaggedRequest& request) {
  if (request.annotated) return nullptr;
  const bool named = request.trained && request.trained->count == 0 && !request.trained->text.name.empty();
  return std::make_unique<TextSource>(lines, request.options, named ? request.trained->text.name : "text");
}

/// Never returns a source. It stands before the forms that would split such a line into millions of cells.
std::unique_ptr<TaggedSource> refuse_long_lines(Lookahead& lines, const TaggedRequest& /*request*/) {
  int64_t number = lines.line_number();
  for (const std::string& line : lines.held()) {
    if (line.size() > kLongestTaggedText) check_text_size(line.size(), lines.where(number));
    ++number;
  }
  return nullptr;
}

struct TaggedForm {
  std::string_view format;  ///< The --input-format that it belongs to; empty for all.
  std::unique_ptr<TaggedSource> (*open)(Lookahead&, const TaggedRequest&);
};

/// In the order in which they are tried. objects/exports.cpp lists the tools whose JSON is known.
constexpr auto kTaggedForms = std::to_array<TaggedForm>({
    {"jsonl", open_python_pairs},
    {"jsonl", open_tagged_json},
    {"", refuse_long_lines},
    {"conll", refuse_lone_standoff},
    {"table", open_tagged_table},
    {"conll", open_conll},
    {"table", open_texts},
    {"text", open_texts},
});

}  // namespace

/// A source, with the lines that it reads.
class OpenTagged {
 public:
  OpenTagged(const std::filesystem::path& path, TaggedRequest request) {
    InputOptions& options = request.options;
    const std::optional<Columns>& trained = request.trained;
    if (!options.labels && trained) options.labels = trained->labels;
    name_ = path.string();
    source_ = open_brat(path, request);
    if (source_) return;
    lines_.emplace(path, request.annotated ? Detect::from_whole_file : Detect::from_start, options,
                   trained ? trained->encoding : std::nullopt);
    name_ = lines_->name();
    for (const auto& [format, open] : kTaggedForms) {
      if (format.empty() || !options.input_format || options.input_format == format) source_ = open(*lines_, request);
      if (source_) return;
    }
    reject("--input-format: {} does not suit this task or this file\nGive {}.", quote(*options.input_format),
           request.annotated ? "conll, jsonl or table" : "conll, jsonl, table or text");
  }

  const std::string& name() const { return name_; }
  Layout layout() const { return source_->layout(); }

  std::optional<GivenSentence> next(bool wait) {
    std::optional<GivenSentence> given = source_->next(wait);
    if (given && given->sentence.text.size() > kLongestTaggedText)  // As a table's cell, or a stream's later line.
      check_text_size(given->sentence.text.size(), fmt::format("{}:{}", name_, given->sentence.line));
    return given;
  }

 private:
  std::string name_;
  std::optional<Lookahead> lines_;
  std::unique_ptr<TaggedSource> source_;
};

namespace {

std::optional<Columns> columns_to_remember(const InputOptions& options, const Columns& found) {
  if (!options.text_column && !options.label_column && !options.encoding && !options.labels && !found.label)
    return std::nullopt;
  return Columns{.text = {options.text_column.value_or("")},
                 .label = Column{options.label_column.value_or(found.label ? found.label->name : "")},
                 .count = found.count,
                 .encoding = options.encoding,
                 .labels = options.labels};
}

}  // namespace

void check_text_size(size_t bytes, const std::string& where) {
  if (bytes <= kLongestTaggedText) return;
  reject("{}: the text has {}, but the limit for tagging is {} MiB\nDivide it into several, such as its paragraphs.",
         where, count_of(static_cast<int64_t>(bytes), "byte"), kLongestTaggedText >> 20);
}

TaggedFile read_tagged(const std::filesystem::path& path, const InputOptions& options,
                       const std::optional<Columns>& trained) {
  OpenTagged source(path, {.options = options, .annotated = true, .trained = trained});
  std::vector<GivenSentence> given;
  while (std::optional<GivenSentence> sentence = source.next(true)) given.push_back(std::move(*sentence));
  Layout layout = source.layout();
  if (given.empty()) {
    const std::string left_out = Accounting{.left_out = layout.accounting.left_out}.table();
    reject("{}: the file holds no sentences{}{}", source.name(), left_out.empty() ? "" : " to use\n", left_out);
  }
  TaggedFile file{.columns = columns_to_remember(options, layout.columns), .accounting = std::move(layout.accounting)};
  file.description = layout.description + place_spans(given, options.offsets, source.name(), file.accounting);
  for (GivenSentence& each : given) file.sentences.push_back(std::move(each.sentence));
  settle_bare_letters(file.sentences, file.accounting);
  return file;
}

class TaggedStream::State {
 public:
  State(const std::filesystem::path& path, const TaggedRequest& request)
      : source_(path, request), layout_(source_.layout()) {}

  OpenTagged& source() { return source_; }
  const Layout& layout() const { return layout_; }

 private:
  OpenTagged source_;
  Layout layout_;
};

TaggedStream::TaggedStream(const std::filesystem::path& path, const InputOptions& options,
                           const std::optional<Columns>& trained)
    : state_(std::make_unique<State>(path, TaggedRequest{.options = options, .trained = trained})) {}

TaggedStream::~TaggedStream() = default;

const Layout& TaggedStream::layout() const { return state_->layout(); }

std::vector<TaggedSentence> TaggedStream::next(size_t most) {
  std::vector<TaggedSentence> sentences;
  while (sentences.size() < most) {
    std::optional<GivenSentence> given = state_->source().next(/*wait=*/sentences.empty());
    if (!given) break;
    sentences.push_back(std::move(given->sentence));
  }
  return sentences;
}

}  // namespace lockstep
