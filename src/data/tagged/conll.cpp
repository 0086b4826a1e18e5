#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/log.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "data/table/column_profile.h"
#include "data/table/table_heading.h"
#include "data/tagged/conll_line.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {
namespace {

/// The lines of words among those that `lines` holds.
std::vector<Row> sample_words(const Lookahead& lines, bool quoting) {
  std::vector<Row> rows;
  int64_t number = lines.line_number();
  for (const std::string& line : lines.held()) {
    if (classify_conll_line(line) == ConllLine::word) rows.push_back({split_conll_line(line, quoting), number});
    ++number;
  }
  return rows;
}

template <typename Test>
bool most(std::span<const Row> rows, Test test) {
  return static_cast<size_t>(std::ranges::count_if(rows, test)) * 2 > rows.size();
}

bool holds_tags(std::span<const Row> rows, size_t column) {
  return most(rows,
              [&](const Row& row) { return column < row.cells.size() && parse_tag(tag_in_cell(row.cells[column])); });
}

size_t width_of(std::span<const Row> rows) {
  return most(rows, [](const Row& row) { return row.cells.size() == 1; }) ? 1 : common_width(rows);
}

/// Whether the first column counts the words of each sentence, as CoNLL-U's does.
bool is_numbered(std::span<const Row> rows) {
  size_t counted = 0;
  int64_t previous = 0;
  for (const Row& row : rows) {
    const std::string& cell = row.cells.front();
    int64_t number = -1;
    std::from_chars(cell.data(), cell.data() + cell.size(), number);
    counted += number == 0 || number == 1 || (number > 0 && (number == previous || number - 1 == previous)) ? 1 : 0;
    previous = number;
  }
  return counted * 10 > rows.size() * 9;
}

bool is_header(const Row& row) {
  const std::string last = fold_name(row.cells.back());
  return row.cells.size() > 1 &&
         (last == "tag" || last == "tags" || last == "ner" || last == "ner_tags" || last == "label");
}

void default_to(const Columns& trained, InputOptions& options) {
  if (!options.text_column && !trained.text.name.empty()) options.text_column = trained.text.name;
  if (!options.label_column && trained.label && !trained.label->name.empty())
    options.label_column = trained.label->name;
}

class ConllSource final : public TaggedSource {
 public:
  ConllSource(Lookahead& lines, InputOptions options, Annotations annotations, const std::optional<Columns>& trained)
      : lines_(lines), quoting_(std::ranges::none_of(lines.held(), is_badly_quoted)) {
    const std::vector<Row> sample = sample_words(lines, quoting_);
    std::span<const Row> rows = sample;
    if (!rows.empty() && options.header.value_or(is_header(rows.front()))) {
      header_line_ = rows.front().line;
      rows = rows.subspan(1);
    }
    if (rows.empty()) reject("{}: the file holds no words\nExpected a word and its tag on each line.", lines.name());
    width_ = width_of(rows);
    if (trained && trained->count == width()) default_to(*trained, options);
    const bool tags_second = width_ == 2 && holds_tags(rows, 1);
    numbered_ = width_ > 1 && !tags_second && is_numbered(rows);
    word_ = column(options.text_column, "--text-column").value_or(numbered_ ? 1 : 0);
    if (annotations == Annotations::required) choose_tags(rows, options);
  }

  std::string description() const override {
    return fmt::format("CoNLL ({}){}; words: column {}{}", lines_.description(), header_line_ > 0 ? ", header" : "",
                       word_ + 1, tag_ ? fmt::format(", tags: column {}", *tag_ + 1) : "");
  }

  int width() const override { return static_cast<int>(width_); }

  std::optional<TaggedSentence> next(bool wait) override {
    for (; wait || lines_.ready(); lines_.drop()) {
      const std::string* line = lines_.peek();
      const ConllLine kind = line == nullptr ? ConllLine::boundary : classify_conll_line(*line);
      if (kind == ConllLine::boundary && !sentence_.words.empty()) return std::exchange(sentence_, {.split = true});
      if (line == nullptr) break;
      if (kind == ConllLine::word && lines_.line_number() != header_line_) add_word(*line);
    }
    return std::nullopt;
  }

 private:
  std::optional<size_t> column(const std::optional<std::string>& given, std::string_view flag) const {
    if (!given) return std::nullopt;
    size_t number = 0;
    const char* end = given->data() + given->size();
    if (std::from_chars(given->data(), end, number).ptr == end && number >= 1 && number <= width_) return number - 1;
    reject("{}: {} has no column {}\nGive a number from 1 to {}.", flag, lines_.name(), quote(*given), width_);
  }

  void choose_tags(std::span<const Row> rows, const InputOptions& options) {
    const std::string where = lines_.where(rows.front().line);
    if (width_ == 1) {
      reject("{}: found {} and no tag\nExpected a word and its tag on each line, with a tab or a space between them.",
             where, quote(rows.front().cells.front()));
    }
    tag_ = column(options.label_column, "--label-column").value_or(width_ - 1);
    if (tag_ == word_)
      reject("{}: column {} can't hold both words and tags\nChoose with --text-column and --label-column.", where,
             word_ + 1);
    for (size_t other = 1; other < width_ && !options.label_column && !holds_tags(rows, *tag_); ++other) {
      if (other == word_ || !holds_tags(rows, other)) continue;
      reject("{}: the last column holds no tags, but column {} does\nTo use it, pass --label-column {}.", where,
             other + 1, other + 1);
    }
  }

  void add_word(const std::string& line) {
    std::vector<std::string> cells = split_conll_line(line, quoting_);
    const int64_t number = lines_.line_number();
    if (width_ == 1 && cells.size() == 2 && is_blank(cells.front())) cells.erase(cells.begin());
    if (cells.size() != width_) {
      reject(
          "{}: {} has {}, but other lines have {}\n"
          "Give each word the same columns, with tabs between them if a word holds a space.",
          lines_.where(number), quote(line), count_of(static_cast<int64_t>(cells.size()), "column"), width_);
    }
    // CoNLL-U lists a contraction, "1-2", before its words; "1.1" is a word that is only implied.
    if (numbered_ && cells.front().find_first_of("-.") != std::string::npos) return;
    if (sentence_.words.empty()) sentence_.line = number;
    if (tag_) {
      sentence_.tags.push_back(require_tag(tag_in_cell(cells[*tag_]), lines_.where(number)));
      sentence_.tag_lines.push_back(number);
    }
    sentence_.words.push_back(std::move(cells[word_]));
  }

  Lookahead& lines_;
  bool quoting_;
  bool numbered_ = false;
  int64_t header_line_ = 0;
  size_t width_ = 0;
  size_t word_ = 0;
  std::optional<size_t> tag_;
  TaggedSentence sentence_{.split = true};  ///< As far as it has arrived.
};

}  // namespace

bool holds_conll(const Lookahead& lines) {
  const std::deque<std::string>& held = lines.held();
  const std::vector<Row> rows = sample_words(lines, false);
  if (rows.empty()) return false;
  const size_t width = width_of(rows);
  if (!most(rows, [&](const Row& row) { return row.cells.size() == width; })) return false;
  const bool tabs =
      std::ranges::any_of(held, [](const std::string& line) { return line.find('\t') != std::string::npos; });
  // "Plan B" is a text, and a table's class may be called B; but tags come with an O or a type.
  const bool plainly_tags = std::ranges::any_of(rows, [](const Row& row) {
    const auto tag = parse_tag(tag_in_cell(row.cells.back()));
    return tag && tag->type != kNoType;
  });
  if (width > 1 && holds_tags(rows, width - 1) && plainly_tags && (tabs || rows.size() > 1)) return true;

  const bool has_boundary =
      std::ranges::any_of(held, [](const std::string& line) { return classify_conll_line(line) != ConllLine::word; });
  if (!has_boundary || (width > 1 && !tabs)) return false;
  if (width > 1 && std::ranges::all_of(rows.front().cells, is_known_name)) return false;
  // Sentences in Chinese have no spaces either.
  const auto columns = profile_columns(std::vector<std::string>(width), rows, false);
  return columns[width > 1 && is_numbered(rows) ? 1 : 0].words < 1.5;
}

std::unique_ptr<TaggedSource> open_conll(Lookahead& lines, const InputOptions& options, Annotations annotations,
                                         const std::optional<Columns>& trained) {
  return std::make_unique<ConllSource>(lines, options, annotations, trained);
}

}  // namespace lockstep
