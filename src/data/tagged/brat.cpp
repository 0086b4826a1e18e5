// BRAT's standoff format (https://brat.nlplab.org/standoff.html): NAME.txt holds a text, and NAME.ann a line such as
// "T1<tab>PER 0 9<tab>Mira Holt" for each entity.
#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "data/cells.h"
#include "data/table/kept_columns.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

fs::path with_extension(fs::path path, const char* extension) { return path.replace_extension(extension); }

bool is_ordinary_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// The spans of a line that starts with T, one for each fragment. Nothing if it is malformed.
std::optional<std::vector<GivenSpan>> parse_text_bound(std::string_view line) {
  const size_t first_tab = line.find('\t');
  if (!line.starts_with('T') || first_tab == std::string_view::npos) return std::nullopt;
  const size_t second_tab = line.find('\t', first_tab + 1);
  const std::string_view middle = line.substr(first_tab + 1, second_tab - first_tab - 1);
  const size_t space = middle.find(' ');
  if (space == 0 || space == std::string_view::npos) return std::nullopt;
  std::vector<GivenSpan> spans;
  for (const std::string& fragment : split_at(middle.substr(space), ';')) {
    const std::vector<std::string> ends = split_at(fragment, ' ');
    const auto offset = [&](size_t i) { return ends.size() == 2 ? parse_integer(ends[i]).value_or(-1) : -1; };
    if (std::min(offset(0), offset(1)) < 0 || std::max(offset(0), offset(1)) > INT32_MAX) return std::nullopt;
    spans.push_back({.start = offset(0), .end = offset(1), .type = std::string(middle.substr(0, space))});
  }
  if (spans.empty()) return std::nullopt;
  if (spans.size() == 1 && second_tab != std::string_view::npos) spans[0].text = line.substr(second_tab + 1);
  return spans;
}

/// BRAT parts an entity at a line break, though nothing is missing from it.
void join_adjacent(std::vector<GivenSpan>& fragments) {
  const auto apart = [](const GivenSpan& a, const GivenSpan& b) { return b.start < a.end || b.start > a.end + 1; };
  if (std::ranges::adjacent_find(fragments, apart) != fragments.end()) return;
  fragments.front().end = fragments.back().end;
  fragments.resize(1);
}

class BratSource final : public TaggedSource {
 public:
  BratSource(std::vector<fs::path> texts, TaggedRequest request)
      : texts_(std::move(texts)),
        request_(std::move(request)),
        kept_(keys_of(
            find_kept_columns(std::vector<std::string>{"file"}, request_.options.keep_columns, "a folder of texts"))) {}

  Layout layout() const override {
    Layout layout{.description = "BRAT, a document for each .txt file", .accounting = accounting_, .kept = kept_};
    if (scattered_ > 0) {
      layout.accounting.warn("{} in several pieces, and each piece is taken as an entity",
                             count_of(scattered_, "entity is", "entities are"));
    }
    if (unannotated_ > 0)
      layout.accounting.warn("{} no .ann file, and so left out", count_of(unannotated_, "text has", "texts have"));
    return layout;
  }

  std::optional<GivenSentence> next(bool /*wait*/) override {
    while (taken_ < texts_.size()) {
      const fs::path& path = texts_[taken_++];
      const fs::path standoff = with_extension(path, ".ann");
      if (request_.annotated && !is_ordinary_file(standoff)) {
        ++unannotated_;
        continue;
      }
      GivenSentence given{{.text = read_text(path), .line = 1, .file = request_.annotated ? standoff : path}};
      if (!kept_.empty()) given.sentence.kept = {{"file", path.string()}};
      if (!request_.annotated) return given;
      given.spans = read_spans(standoff);
      if (!given.spans.empty() || !is_blank(given.sentence.text)) return given;
      accounting_.leave_out("with an empty text");
    }
    return std::nullopt;
  }

 private:
  std::string read_text(const fs::path& path) const {
    LineReader reader(path, Detect::from_whole_file, {.encoding = request_.options.encoding});
    std::string text;
    while (const std::optional<std::string_view> line = reader.next()) {
      if (reader.line_number() > 1) text += '\n';
      text += *line;
      if (text.size() > kLongestTaggedText) check_text_size(text.size(), reader.where());
    }
    return text;
  }

  std::vector<GivenSpan> read_spans(const fs::path& path) {
    std::vector<GivenSpan> spans;
    LineReader reader(path, Detect::from_whole_file, {.encoding = request_.options.encoding});
    while (const std::optional<std::string_view> line = reader.next()) {
      if (is_blank(*line)) continue;
      if (std::string_view("REAMN#*").find(line->front()) != std::string_view::npos &&
          line->find('\t') < line->size()) {
        accounting_.leave_out("of relations, events, attributes or notes");
        continue;
      }
      std::optional<std::vector<GivenSpan>> fragments = parse_text_bound(*line);
      if (!fragments) {
        reject("{}: {} is no annotation of BRAT's\nExpected T1, a tab, PER 0 3, a tab, and the text from 0 to 3.",
               reader.where(), quote(*line));
      }
      join_adjacent(*fragments);
      scattered_ += fragments->size() > 1 ? 1 : 0;
      for (GivenSpan& span : *fragments) spans.emplace_back(std::move(span)).line = reader.line_number();
    }
    return spans;
  }

  std::vector<fs::path> texts_;
  TaggedRequest request_;
  std::vector<std::string> kept_;
  Accounting accounting_;
  size_t taken_ = 0;
  int64_t scattered_ = 0;
  int64_t unannotated_ = 0;
};

fs::path text_beside(const fs::path& standoff) {
  fs::path text = with_extension(standoff, ".txt");
  if (is_ordinary_file(text)) return text;
  reject("{}: these are BRAT's annotations, and their text is missing\nPut it beside them, as {}.", standoff.string(),
         text.filename().string());
}

/// Sorted, and from its folders too.
std::vector<fs::path> texts_in(const fs::path& folder, bool annotated) {
  std::vector<fs::path> texts;
  bool has_standoff = false;
  std::error_code fault;
  for (fs::recursive_directory_iterator entry(folder, fault), end; !fault && entry != end; entry.increment(fault)) {
    const fs::path& path = entry->path();
    if (path.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (path.extension() == ".txt") {
      texts.push_back(path);
    } else if (path.extension() == ".ann") {
      has_standoff = !text_beside(path).empty();
    }
  }
  if (fault) reject("{}: can't list the folder: {}", folder.string(), fault.message());
  if (texts.empty() || (annotated && !has_standoff)) {
    reject(
        "{}: the folder holds no {} file\nExpected BRAT's pairs, such as a.txt and a.ann. Give any other file by "
        "its own name.",
        folder.string(), annotated ? ".ann" : ".txt");
  }
  std::ranges::sort(texts);
  return texts;
}

bool starts_as_standoff(const fs::path& path, const InputOptions& options) {
  if (!is_ordinary_file(path)) return false;
  LineReader reader(path, Detect::from_start, {.encoding = options.encoding});
  while (const std::optional<std::string_view> line = reader.next()) {
    if (line->starts_with('T')) return parse_text_bound(*line).has_value();
  }
  return reader.line_number() == 0;
}

}  // namespace

std::unique_ptr<TaggedSource> open_brat(const fs::path& path, const TaggedRequest& request) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return std::make_unique<BratSource>(texts_in(path, request.annotated), request);
  // To `predict`, a .txt file is one text a line, whatever lies beside it.
  const bool of_pair = path.extension() == ".ann" || (path.extension() == ".txt" && request.annotated);
  const fs::path standoff = with_extension(path, ".ann");
  if (!of_pair || request.options.input_format || !starts_as_standoff(standoff, request.options)) return nullptr;
  return std::make_unique<BratSource>(std::vector{text_beside(standoff)}, request);
}

std::unique_ptr<TaggedSource> refuse_lone_standoff(Lookahead& lines, const TaggedRequest& /*request*/) {
  if (!parse_text_bound(lines.held().front())) return nullptr;
  reject(
      "{}: these are BRAT's annotations, and their text is missing\nGive a folder of pairs, such as a.txt and a.ann.",
      lines.name());
}

}  // namespace lockstep
