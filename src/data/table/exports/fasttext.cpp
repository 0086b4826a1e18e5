// fastText's supervised format: one text a line, with each label as a word that starts with __label__.
#include <algorithm>

#include "data/cells.h"
#include "data/table/labels/label_lists.h"
#include "data/table/record_maker.h"

namespace lockstep {
namespace {

struct FastTextLine {
  std::string text;
  std::vector<std::string> labels;
  bool has_label_cell = false;  ///< Its one label is parted from the text by a table's delimiter.
};

FastTextLine parse_fasttext(std::string_view line) {
  FastTextLine parsed;
  size_t copied = 0;
  for (size_t at = line.find(kFastTextPrefix); at != std::string_view::npos; at = line.find(kFastTextPrefix, at + 1)) {
    if (at > 0 && line[at - 1] != ' ' && line[at - 1] != '\t') continue;
    size_t end = std::min(line.find_first_of(" \t", at), line.size());
    for (const std::string_view space : {"\u00A0", "\u3000"}) end = std::min(end, line.substr(0, end).find(space, at));
    const std::string_view label = line.substr(at, end - at).substr(kFastTextPrefix.size());
    if (label.empty()) continue;
    const bool between_tabs = (at == 0 || line[at - 1] == '\t') && (end == line.size() || line[end] == '\t');
    parsed.has_label_cell = parsed.labels.empty() && (between_tabs || label.find_first_of(",;") < label.size() - 1);
    parsed.labels.emplace_back(label);
    parsed.text += line.substr(copied, at - copied);
    copied = end < line.size() && line[end] == ' ' ? end + 1 : end;
  }
  parsed.text = std::string(trim_cell(parsed.text += line.substr(copied)));
  return parsed;
}

class FastTextSource final : public RecordSource {
 public:
  FastTextSource(Lookahead& lines, RecordRequest request, bool several)
      : lines_(lines),
        layout_{.columns = {.text = {"text", 1}, .count = 2},
                .description = fmt::format("fastText ({})", lines.description())} {
    if (request.needs_pair()) reject("{}: fastText has one text a line, but pairs of texts are needed", lines.name());
    if (request.shape == Shape::labelled) layout_.columns.label = {std::string(kFastTextPrefix), 2};
    request.options.single_label |= !several && !request.options.multi_label;
    std::vector<Row> sample;
    for (const std::string& line : lines.held()) sample.push_back(as_row(line));
    const std::vector<std::string> names{"text", "label"};
    maker_.emplace(layout_, find_kept_columns(names, request.options.keep_columns, lines.name()), request, sample,
                   lines.name());
  }

  const Layout& layout() const override { return layout_; }

  std::optional<Record> next(bool wait) override {
    while (lines_.skip_blank(wait)) {
      Row row = as_row(*lines_.peek());
      lines_.drop();
      if (auto record = maker_->make(std::move(row))) return record;
    }
    return std::nullopt;
  }

 private:
  Row as_row(std::string_view line) const {
    FastTextLine parsed = parse_fasttext(line);
    const bool as_list = parsed.labels.size() > 1 || (layout_.columns.label && !parsed.labels.empty());
    return {.cells = {std::move(parsed.text), as_list ? Json(parsed.labels).dump() : list_names(parsed.labels)},
            .line = lines_.line_number()};
  }

  Lookahead& lines_;
  Layout layout_;
  std::optional<RecordMaker> maker_;
};

}  // namespace

std::unique_ptr<RecordSource> open_fasttext(Lookahead& lines, const RecordRequest& request) {
  const InputOptions& options = request.options;
  if (request.shape == Shape::translated || options.delimiter || options.header == true || options.text_column)
    return nullptr;
  if (parse_fasttext(lines.held().front()).labels.empty()) return nullptr;
  int64_t labelled = 0;
  int64_t others = 0;
  bool several = false;
  bool table = true;
  for (const std::string& line : lines.held()) {
    if (is_blank(line)) continue;
    const FastTextLine parsed = parse_fasttext(line);
    ++(parsed.labels.empty() ? others : labelled);
    several |= parsed.labels.size() > 1;
    table &= parsed.labels.empty() || parsed.has_label_cell;
  }
  // A table with one such label a row keeps the prefix in its labels, as the models trained on it have.
  const bool trained_so = request.trained && request.trained->label && request.trained->label->name == kFastTextPrefix;
  if (labelled < others || (table && !trained_so)) return nullptr;
  return std::make_unique<FastTextSource>(lines, request, several);
}

}  // namespace lockstep
