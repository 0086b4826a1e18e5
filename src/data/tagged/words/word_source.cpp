#include "data/tagged/words/word_source.h"

#include <fmt/ranges.h>

#include <deque>

#include "base/error.h"
#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "data/table/kept_columns.h"
#include "data/tagged/words/conll_line.h"
#include "data/tagged/words/word_columns.h"
#include "data/tagged/words/word_names.h"

namespace lockstep {
namespace {

/// `# id 7` or `#<tab>source`, before a sentence. A hashtag has no space after its sign, and `#` alone is a word.
bool may_be_comment(const Row& row) {
  const std::string& first = row.cells.front();
  if (first == "#") return row.cells.size() > 1;
  return first.starts_with('#') && first.find_first_of(" =") != std::string::npos;
}

bool ends_in_tag(const Row& row) { return row.cells.size() > 1 && holds_tags({&row, 1}, row.cells.size() - 1); }

class WordSource final : public TaggedSource {
 public:
  WordSource(WordRows rows, Lookahead& lines, const TaggedRequest& request)
      : rows_(std::move(rows)), lines_(lines), tags_(request.options.labels), annotated_(request.annotated) {
    read_ahead();
    const WordSample sample = take_sample(request.options);
    width_ = sample.names.size();
    first_line_ = rows_.names.empty() ? sample.rows.front().line : 0;
    columns_ = choose_word_columns(sample, request, tags_, lines, layout_.accounting);
    counter_parts_ = columns_.counter && columns_.groups.empty() && sample.breaks.empty();
    values_.resize(columns_.groups.size());
    layout_.columns.count = static_cast<int>(width_);
    if (columns_.tag_contested) layout_.columns.label = Column{std::to_string(*columns_.tag + 1)};
    kept_ = find_kept_columns(sample.names, request.options.keep_columns, lines.name());
    layout_.kept = keys_of(kept_);
    if (!annotated_ && !request.options.header) doubt_first_row(sample);
  }

  Layout layout() const override {
    constexpr int64_t kLongSentence = 100;
    Layout layout = layout_;
    if (sentences_ == 1 && words_ > kLongSentence) {
      layout.accounting.warn(
          "all {} are read as one sentence\nPart the sentences with empty lines, or number them in a column named "
          "sentence_id.",
          count_of(words_, "word"));
    }
    return layout;
  }

  std::optional<GivenSentence> next(bool wait) override {
    while (true) {
      if (ahead_.empty()) {
        std::optional<Row> row = rows_.next(wait);
        if (!row) return lines_.holds_rest() && lines_.held().empty() ? finish_sentence() : std::nullopt;
        ahead_.push_back(std::move(*row));
      }
      Row row = std::move(ahead_.front());
      ahead_.pop_front();
      std::optional<GivenSentence> ended;
      if (row.cells.empty()) {
        if (columns_.heeds_breaks) ended = finish_sentence();
      } else if (!pass_over(row)) {
        if (starts_sentence(row)) ended = finish_sentence();
        add_word(std::move(row));
      }
      if (ended) return ended;
    }
  }

 private:
  void read_ahead() {
    constexpr int64_t kLinesSampled = 200'000;
    const int64_t end = lines_.line_number() + std::min<int64_t>(std::ssize(lines_.held()), kLinesSampled);
    for (bool has_word = false; !has_word || lines_.line_number() < end;) {
      std::optional<Row> row = rows_.next(!has_word);
      if (!row) break;
      if (row->cells.size() > kMostWordColumns && !row->cells.front().starts_with('#')) {
        reject("{}: the line has {}, but the limit is {}\nExpected a word and its tag on each line.",
               lines_.where(row->line), count_of(std::ssize(row->cells), "column"), kMostWordColumns);
      }
      has_word |= !row->cells.empty();
      ahead_.push_back(std::move(*row));
    }
  }

  /// Takes any titles and header off the rows ahead.
  void take_heading(const InputOptions& options) {
    constexpr size_t kExamined = 100;
    std::vector<Row> first;
    for (auto row = ahead_.begin(); row != ahead_.end() && first.size() < kExamined; ++row) {
      if (!row->cells.empty()) first.push_back(*row);
    }
    const std::optional<size_t> header = find_word_header(first, options);
    if (!header) return;
    rows_.names = first[*header].cells;
    while (!ahead_.empty() && ahead_.front().line <= first[*header].line) ahead_.pop_front();
    layout_.description += ", header";
    if (*header > 0) layout_.accounting.leave_out("above the header", static_cast<int64_t>(*header));
  }

  WordSample take_sample(const InputOptions& options) {
    layout_.description = rows_.format;
    if (rows_.names.empty()) take_heading(options);
    std::vector<Row> words;
    std::vector<bool> after_break;
    bool broken = true;
    for (const Row& row : ahead_) {
      if (row.cells.empty()) {
        broken = true;
      } else if (!broken || !may_be_comment(row) || ends_in_tag(row)) {
        words.push_back(row);
        after_break.push_back(std::exchange(broken, false));
      }
    }
    if (words.empty()) reject("{}: the file holds no words\nExpected a word and its tag on each line.", lines_.name());

    WordSample sample{.names = rows_.names};
    const size_t width = width_of_words(words);
    // R leaves the column of row names out of its header.
    if (sample.names.size() + 1 == width && counts_words(words, 0)) sample.names.insert(sample.names.begin(), "");
    sample.names.resize(width);
    for (size_t i = 0; i < words.size(); ++i) {
      if (words[i].cells.size() != width) continue;
      if (after_break[i] && !sample.rows.empty()) sample.breaks.push_back(sample.rows.size());
      sample.rows.push_back(std::move(words[i]));
    }
    return sample;
  }

  /// Where tags are ignored, nothing else would show that a header of unknown names became a word.
  void doubt_first_row(const WordSample& sample) const {
    const Row& first = sample.rows.front();
    if (first.line != first_line_ || is_integer(first.cells.front().substr(0, 1))) return;
    const auto stands_out = [&](size_t column, auto test) {
      const auto passes = [&](const Row& row) { return static_cast<bool>(test(row.cells[column])); };
      return sample.rows.size() > 2 && !passes(first) &&
             std::all_of(sample.rows.begin() + 1, sample.rows.end(), passes);
    };
    bool odd =
        columns_.tag && stands_out(*columns_.tag, [](const std::string& cell) { return parse_tag(tag_in_cell(cell)); });
    for (size_t column = 0; column < width_; ++column) odd |= column != columns_.word && stands_out(column, is_integer);
    if (odd)
      reject("{}: this row could be a header, or a word\nPass --header or --no-header.", lines_.where(first.line));
  }

  /// Whether the row is no word. Throws an InputError if it is a faulty one.
  bool pass_over(Row& row) {
    Cells& cells = row.cells;
    if (width_ == 1 && cells.size() == 2 && is_blank(cells.front())) cells.erase(cells.begin());
    if (sentence_.words.empty() && may_be_comment(row)) {
      const bool whole = cells.size() == width_ && columns_.word == 0 && (cells.front() != "#" || cells[1] != "id");
      const bool tagged = whole && (!columns_.tag || tags_.parse(tag_in_cell(cells[*columns_.tag])));
      if (!tagged && !ends_in_tag(row)) {
        layout_.accounting.leave_out("of comments, which start with #");
        return true;
      }
    }
    if (cells.size() != width_) {
      reject(
          "{}: {} has {}, but other lines have {}\n"
          "Give each word the same columns, with tabs between them if a word holds a space.",
          lines_.where(row.line), quote(fmt::to_string(fmt::join(cells, " "))), count_of(std::ssize(cells), "column"),
          width_);
    }
    // CoNLL-U lists a contraction, "1-2", before its words; "1.1" is a word that is only implied.
    const std::string_view number = columns_.counter == 0U ? std::string_view(cells.front()) : "";
    return number.find_first_of("-.") != std::string_view::npos && !number.ends_with(".0");
  }

  bool starts_sentence(const Row& row) {
    bool starts = false;
    for (size_t i = 0; i < values_.size(); ++i) {
      const std::string& cell = row.cells[columns_.groups[i]];
      if (is_blank(cell) || cell == values_[i]) continue;
      values_[i] = cell;
      starts = true;
    }
    if (!counter_parts_) return starts;
    const int64_t number = parse_integer(row.cells[*columns_.counter]).value_or(counted_);
    return number < std::exchange(counted_, number);
  }

  void add_word(Row row) {
    if (sentence_.words.empty()) sentence_.line = row.line;
    for (const auto& [column, key] : kept_) {
      const auto group = std::ranges::find(columns_.groups, column);
      Json& kept = sentence_.kept[key];
      if (group == columns_.groups.end()) {
        kept.push_back(row.cells[column]);
      } else {
        kept = values_[group - columns_.groups.begin()];
      }
    }
    if (annotated_) {
      const std::string_view cell = tag_in_cell(row.cells[*columns_.tag]);
      std::optional<Tag> tag = tags_.parse(cell);
      if (!tag)
        tags_.refuse(cell, lines_.where(row.line),
                     row.line == first_line_ ? "\nIf this line is a header, pass --header." : "");
      sentence_.tags.push_back(std::move(*tag));
      sentence_.tag_lines.push_back(row.line);
    }
    sentence_.words.push_back(std::move(row.cells[columns_.word]));
    ++words_;
  }

  std::optional<GivenSentence> finish_sentence() {
    if (sentence_.words.empty()) return std::nullopt;
    ++sentences_;
    return GivenSentence{std::exchange(sentence_, {.split = true})};
  }

  WordRows rows_;
  Lookahead& lines_;
  TagReader tags_;
  bool annotated_;
  std::deque<Row> ahead_;
  size_t width_ = 0;
  int64_t first_line_ = 0;  ///< Of the first word, if no header stands above it.
  WordColumns columns_;
  bool counter_parts_ = false;  ///< Nothing ends a sentence but the count starting again.
  std::vector<KeptColumn> kept_;
  Layout layout_;

  TaggedSentence sentence_{.split = true};  ///< As far as it has arrived.
  std::vector<std::string> values_;         ///< Of its groups.
  int64_t counted_ = 0;
  int64_t words_ = 0;
  int64_t sentences_ = 0;
};

}  // namespace

std::optional<size_t> find_word_header(std::span<const Row> rows, const InputOptions& options) {
  constexpr size_t kMostTitles = 10;
  if (options.header == false || rows.empty()) return std::nullopt;
  const auto is_name = [&](const std::string& cell) {
    const auto is_given = [&](const auto& flag) {
      return flag && !is_integer(cell) && fold_name(*flag) == fold_name(cell);
    };
    return names_words(cell) || names_tags(cell) || names_sentences(cell) || is_given(options.text_column) ||
           is_given(options.label_column) || fold_name(cell) == "text" || fold_name(cell) == "pos";
  };
  const size_t width = width_of_words(rows);
  for (size_t i = 0; i < std::min(rows.size(), kMostTitles + 1) && !ends_in_tag(rows[i]); ++i) {
    const Cells& cells = rows[i].cells;
    const auto names = std::ranges::count_if(cells, is_name);
    const bool as_wide = width > 1 && (cells.size() == width || cells.size() + 1 == width);
    if (as_wide && names >= 2) return i;
    if (i == 0 && cells.size() > 1 && names_tags(cells.back())) return i;
    if (i == 0 && as_wide && names == 1 && holds_tags(rows.subspan(1), width - 1)) return i;
    if (cells.size() == width && rows[i].filled() > 1 && !holds_tags(rows, width - 1)) break;  // It may be a word.
  }
  return options.header == true ? std::optional<size_t>(0) : std::nullopt;
}

std::unique_ptr<TaggedSource> open_word_rows(WordRows rows, Lookahead& lines, const TaggedRequest& request) {
  return std::make_unique<WordSource>(std::move(rows), lines, request);
}

}  // namespace lockstep
