#include "data/tagged/words/word_columns.h"

#include <charconv>
#include <set>

#include "base/error.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "data/tagged/words/conll_line.h"
#include "data/tagged/words/word_names.h"

namespace lockstep {
namespace {

std::optional<Tag> tag_at(const Row& row, size_t column) {
  return column < row.cells.size() ? parse_tag(tag_in_cell(row.cells[column])) : std::nullopt;
}

/// What a column of tags marks.
struct Marked {
  int64_t words = 0;
  std::set<std::string> types;

  Marked(std::span<const Row> rows, size_t column) {
    for (const Row& row : rows) {
      if (const std::optional<Tag> tag = tag_at(row, column); tag && tag->letter != 'O') {
        ++words;
        types.insert(tag->type);
      }
    }
  }

  /// Whether this is a layer of nested entities within `outer`. Chunks mark more words too, but with other types.
  bool lies_within(const Marked& outer) const {
    const auto shared = [&](const std::string& type) { return outer.types.contains(type); };
    return words * 2 < outer.words && (types.empty() || std::ranges::any_of(types, shared));
  }
};

class WordColumnChooser {
 public:
  WordColumnChooser(const WordSample& sample, const TaggedRequest& request, const TagReader& tags,
                    const Lookahead& lines)
      : sample_(sample), rows_(sample.rows), names_(sample.names), request_(request), tags_(tags), lines_(lines) {
    const bool like_trained = request.trained && request.trained->count == std::ssize(names_);
    const Columns trained = like_trained ? *request.trained : Columns();
    word_ = column(request.options.text_column, trained.text, "--text-column");
    word_given_ = word_.has_value();
    if (request.annotated) chosen_.tag = column(request.options.label_column, trained.label, "--label-column");
    tag_given_ = chosen_.tag.has_value();
    if (!word_) word_ = named(names_words);
    if (!word_ && names_.size() == 2 && holds_tags(rows_, 1)) word_ = 0;
  }

  WordColumns choose(Accounting& accounting) {
    for (size_t i = 0; i < names_.size(); ++i) {
      if (i != word_ && (i > 0 || word_) && holds_tags(rows_, i)) tagged_.push_back(i);
    }
    // The MIT corpora put the tag first.
    const bool tags_first = tagged_.empty() && !word_ && names_.size() == 2 && holds_tags(rows_, 0);
    if (!chosen_.tag) chosen_.tag = tags_first ? 0 : choose_tags();
    choose_words_and_groups();
    if (request_.annotated) check_tags();
    account(accounting);
    doubt(accounting);
    return chosen_;
  }

 private:
  std::string title(size_t column) const { return column_title(names_[column], column + 1); }
  std::string flag_value(size_t column) const {
    return names_[column].empty() ? std::to_string(column + 1) : quote(names_[column]);
  }

  template <typename Test>
  bool all_cells(size_t column, Test test) const {
    return std::ranges::all_of(rows_, [&](const Row& row) { return test(row.cells[column]); });
  }

  std::optional<size_t> column(const std::optional<std::string>& given, const std::optional<Column>& trained,
                               std::string_view flag) const {
    if (given) return find_columns(names_, *given, flag, lines_.name()).front();
    if (!trained || trained->name.empty()) return std::nullopt;
    for (size_t i = 0; i < names_.size(); ++i) {
      if (trained->name == std::to_string(i + 1) || fold_name(trained->name) == fold_name(names_[i])) return i;
    }
    return std::nullopt;
  }

  std::optional<size_t> named(bool (*test)(std::string_view)) const {
    const auto found = std::ranges::find_if(names_, test);
    return found == names_.end() ? std::nullopt : std::optional<size_t>(found - names_.begin());
  }

  std::optional<size_t> choose_tags() const {
    std::vector<size_t> choices = tagged_;
    const auto is_unnamed = [&](size_t i) { return !names_tags(names_[i]); };
    if (!std::ranges::all_of(choices, is_unnamed)) std::erase_if(choices, is_unnamed);
    if (!request_.annotated) return choices.empty() ? named(names_tags) : choices.back();

    size_t last = names_.size() - 1;
    while (last > 0 && all_cells(last, is_blank)) --last;
    const auto readable = [&](size_t i) {
      return most_rows(rows_, [&](const Row& row) { return tags_.parse(tag_in_cell(row.cells[i])).has_value(); });
    };
    for (size_t i = last; i > 0; --i) {  // Numbers that --labels names, or letters alone.
      if (std::ranges::count(tagged_, i) == 0 && (names_tags(names_[i]) || i == last) && readable(i) &&
          (names_tags(names_[i]) ? std::ranges::all_of(choices, is_unnamed) : !named(names_tags)))
        return i;
    }
    if (choices.empty()) return named(names_tags).value_or(last);
    if (choices.back() != last && names_[choices.back()].empty()) {
      reject("{}: the last column holds no tags, but column {} does\nTo use it, pass --label-column {}.",
             lines_.where(rows_.front().line), choices.front() + 1, choices.front() + 1);
    }
    size_t best = choices.size() - 1;
    while (best > 0 && Marked(rows_, choices[best]).lies_within(Marked(rows_, choices[best - 1]))) --best;
    return choices[best];
  }

  /// The rows at which a column gets another value that is not blank.
  std::vector<size_t> changes(size_t column) const {
    std::vector<size_t> found;
    std::string_view value = rows_.front().cells[column];
    for (size_t i = 1; i < rows_.size(); ++i) {
      const std::string& cell = rows_[i].cells[column];
      if (!is_blank(cell) && std::exchange(value, cell) != cell) found.push_back(i);
    }
    return found;
  }

  bool comes_in_runs(size_t column) const { return (changes(column).size() + 1) * 2 <= rows_.size(); }

  /// Whether a column has runs as ids do. A feature returns to its values, and so do ids within each of some documents.
  bool groups_rows(size_t column) const {
    if (!comes_in_runs(column)) return false;
    if (!chosen_.groups.empty() && !named(names_sentences) && !changes(chosen_.groups.back()).empty()) return true;
    std::set<std::string_view> seen{rows_.front().cells[column]};
    return std::ranges::all_of(changes(column),
                               [&](size_t row) { return seen.insert(rows_[row].cells[column]).second; });
  }

  /// The words are in the first column that neither groups nor counts them, unless a name says otherwise.
  void choose_words_and_groups() {
    const auto is_free = [&](size_t i) { return i != word_ && i != chosen_.tag; };
    size_t last_free = names_.size() - 1;
    while (last_free > 0 && (last_free == chosen_.tag || all_cells(last_free, is_blank))) --last_free;
    if (!word_) word_ = named([](std::string_view name) { return fold_name(name) == "text"; });

    for (size_t i = 0; i < names_.size(); ++i) {
      if (!is_free(i)) continue;
      const bool leading = !word_ || i < *word_;
      const bool numbers = sample_.breaks.empty() && !named(names_sentences) && all_cells(i, is_integer);
      const auto rising = [&] {
        const auto order = [&](const Row& row) {
          return std::pair(row.cells[i].size(), std::string_view(row.cells[i]));
        };
        return std::ranges::is_sorted(rows_, {}, order);
      };
      const bool must_be_word = !word_ && i == last_free;
      if (!must_be_word && (names_sentences(names_[i]) || ((leading || (numbers && rising())) && groups_rows(i)))) {
        chosen_.groups.push_back(i);
      } else if (!must_be_word && leading && counts_words(rows_, i)) {
        chosen_.counter = i;
      } else if (must_be_word || (!word_ && !has_role(names_[i], Role::id))) {
        word_ = i;
      }
    }
    chosen_.word = word_.value_or(0);
    settle_groups();
  }

  /// Where empty lines part the sentences, a column with runs names something else, such as documents.
  void settle_groups() {
    if (const std::optional<size_t> sentences = named(names_sentences); sentences && sentences != word_) {
      // A column beside it that only happens to have runs, such as a part of speech, must not part a sentence.
      const std::vector<size_t> own = changes(*sentences);
      std::erase_if(chosen_.groups, [&](size_t i) { return i != sentences && changes(i).size() > own.size(); });
      chosen_.heeds_breaks = own.empty();
      return;
    }
    size_t ends = 0;
    for (const size_t group : chosen_.groups) ends = std::max(ends, changes(group).size());
    if (sample_.breaks.size() * 2 < ends) {  // So few are stray ones.
      chosen_.heeds_breaks = false;
    } else if (!sample_.breaks.empty()) {
      chosen_.groups.clear();
    }
  }

  void check_tags() const {
    const Row& first = rows_.front();
    const std::string where = lines_.where(first.line);
    if (names_.size() == 1) {
      reject("{}: found {} and no tag\nExpected a word and its tag on each line, with a tab or a space between them.",
             where, quote(first.cells.front()));
    }
    const size_t tag = *chosen_.tag;
    if (tag == chosen_.word)
      reject("{}: {} can't hold both words and tags\nChoose with --text-column and --label-column.", where, title(tag));
    const auto no_tag = [&](const std::string& cell) { return !tags_.parse(tag_in_cell(cell)) && !is_number(cell); };
    if (tag_given_ || !all_cells(tag, no_tag)) return;
    reject(
        "{}: no column holds tags such as O or B-PER; {} has {}\n"
        "Expected a word and its tag on each line, JSON with tags or spans, or BRAT's files. Tags within a line of "
        "text, as in Ada/B-PER, and XML need converting. Name any other tags with --labels.",
        where, title(tag), quote(first.cells[tag]));
  }

  void account(Accounting& accounting) const {
    for (size_t i = 0; i < names_.size(); ++i) {
      if (i == chosen_.word) {
        accounting.used(title(i), "words");
      } else if (i == chosen_.tag && request_.annotated) {
        accounting.used(title(i), "tags");
      } else if (std::ranges::count(chosen_.groups, i) > 0) {
        accounting.used(title(i), "sentence");
      } else if (i == chosen_.counter || i == chosen_.tag || has_role(names_[i], Role::id) ||
                 (rows_.size() > 1 && changes(i).empty())) {
        accounting.harmless(title(i));
      } else {
        accounting.unused(title(i));
      }
    }
  }

  void doubt(Accounting& accounting) {
    const bool numbers = all_cells(chosen_.word, is_number);
    if (!word_given_ && names_.size() > 2 && rows_.size() > 1 && (numbers || holds_tags(rows_, chosen_.word))) {
      accounting.warn("the words are taken from {}, which holds {}\nName their column with --text-column.",
                      title(chosen_.word), numbers ? "numbers" : "tags");
    }
    for (const size_t group : chosen_.groups) {
      constexpr size_t kEnoughRows = 10;
      if (rows_.size() < kEnoughRows || comes_in_runs(group)) continue;
      accounting.warn("{} changes on most rows, so most sentences are one word\nPut each sentence's rows together.",
                      title(group));
    }
    for (const size_t other : tagged_) {
      if (other == chosen_.tag || other == chosen_.word || tag_given_ || !request_.annotated) continue;
      chosen_.tag_contested = true;
      accounting.warn("{} holds tags too, and is not used\nPass --label-column {} to keep {}, or --label-column {}.",
                      title(other), flag_value(*chosen_.tag), title(*chosen_.tag), flag_value(other));
    }
  }

  const WordSample& sample_;
  std::span<const Row> rows_;
  const Cells& names_;
  const TaggedRequest& request_;
  const TagReader& tags_;
  const Lookahead& lines_;
  std::optional<size_t> word_;
  bool word_given_ = false;
  bool tag_given_ = false;
  std::vector<size_t> tagged_;  ///< The columns that hold tags.
  WordColumns chosen_;
};

}  // namespace

size_t width_of_words(std::span<const Row> rows) {
  return most_rows(rows, [](const Row& row) { return row.cells.size() == 1; }) ? 1 : common_width(rows);
}

bool holds_tags(std::span<const Row> rows, size_t column) {
  const auto is_plain = [&](const Row& row) {
    const std::optional<Tag> tag = tag_at(row, column);
    return tag && tag->type != kNoType;
  };
  return most_rows(rows, [&](const Row& row) { return tag_at(row, column).has_value(); }) &&
         std::ranges::any_of(rows, is_plain);
}

bool counts_words(std::span<const Row> rows, size_t column) {
  size_t counted = 0;
  int64_t previous = 0;
  for (const Row& row : rows) {
    int64_t number = -1;
    if (column < row.cells.size())
      std::from_chars(row.cells[column].data(), row.cells[column].data() + row.cells[column].size(), number);
    counted += number == 0 || number == 1 || (number > 0 && (number == previous || number - 1 == previous)) ? 1 : 0;
    previous = number;
  }
  return counted * 10 > rows.size() * 9;
}

WordColumns choose_word_columns(const WordSample& sample, const TaggedRequest& request, const TagReader& tags,
                                const Lookahead& lines, Accounting& accounting) {
  return WordColumnChooser(sample, request, tags, lines).choose(accounting);
}

}  // namespace lockstep
