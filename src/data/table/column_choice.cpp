#include "data/table/column_choice.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "data/cells.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

using Indices = std::vector<size_t>;
using Slot = std::optional<size_t>;

constexpr std::string_view kTextFlags = "--text-column (and --text-pair-column for a pair)";

/// Below this many rows, labels may well be all distinct.
constexpr size_t kFewRows = 20;

/// Of two columns of 0 and 1, one may well be the label and the other a fact about the row.
constexpr size_t kFewestIndicators = 3;

class Chooser {
 public:
  Chooser(std::span<const ColumnProfile> profiles, const RecordRequest& request, const std::string& file)
      : profiles_(profiles), request_(request), trained_(request.trained), file_(file) {}

  Layout choose() {
    follow_flags();
    if (trained_) follow_trained_names();
    if (translates()) name_target();
    if (!translates()) name_label();
    name_texts();
    if (trained_) follow_trained_positions();
    infer_texts();
    if (request_.shape == Shape::labelled && !label_) infer_label();

    Columns columns{.text = *column(text_), .text_pair = column(pair_), .count = static_cast<int>(profiles_.size())};
    if (request_.shape == Shape::labelled) columns.label = column(label_);
    if (request_.shape == Shape::translated) columns.target = column(target_);
    for (const size_t i : indicators_) {
      if (request_.shape == Shape::labelled) columns.indicators.push_back(*column(i));
    }
    Layout layout{.columns = columns, .accounting = account_for_columns(profiles_, columns, unread_answer(), request_)};
    std::ranges::copy(doubts_, std::back_inserter(layout.accounting.warnings));
    return layout;
  }

 private:
  bool translates() const { return request_.shape == Shape::translated || (trained_ && trained_->target); }
  bool lacks_pair() const { return request_.needs_pair() && !pair_; }
  bool lacks_target() const { return request_.shape == Shape::translated && !target_; }
  bool may_be_pair() const { return request_.needs_pair() || (!trained_ && !translates() && !text_); }

  std::optional<Column> column(Slot slot) const {
    if (!slot) return std::nullopt;
    return Column{.name = profiles_[*slot].name, .number = static_cast<int>(*slot) + 1};
  }

  /// A column of text that merely stands where the training file had its label is none.
  Slot unread_answer() const {
    if (request_.shape != Shape::text) return std::nullopt;
    return label_ && profiles_[*label_].values != Values::prose ? label_ : target_;
  }

  bool taken(size_t i) const {
    return text_ == i || pair_ == i || label_ == i || target_ == i || std::ranges::count(indicators_, i) > 0;
  }

  template <typename Test>
  Indices free_columns(Test test) const {
    Indices found;
    for (size_t i = 0; i < profiles_.size(); ++i) {
      if (!taken(i) && test(profiles_[i])) found.push_back(i);
    }
    return found;
  }

  Indices named(std::string_view name) const {
    if (name.empty()) return {};
    Indices exact = free_columns([&](const ColumnProfile& each) { return each.name == name; });
    if (!exact.empty()) return exact;
    return free_columns([&](const ColumnProfile& each) { return fold_name(each.name) == fold_name(name); });
  }

  Indices named(Role role) const {
    return free_columns([&](const ColumnProfile& each) { return has_role(each.name, role) && !each.bookkeeping; });
  }

  /// pandas writes its index first, and gives it no name.
  bool is_id(const ColumnProfile& each) const {
    const bool index = &each == &profiles_.front() && each.name.empty() && !profiles_.back().name.empty();
    return has_role(each.name, Role::id) || each.bookkeeping || (index && each.numeric);
  }

  Indices holding(std::initializer_list<Values> kinds, bool numeric_too = true) const {
    return free_columns([&](const ColumnProfile& each) {
      return std::ranges::count(kinds, each.values) > 0 && (numeric_too || !each.numeric) && !is_id(each);
    });
  }

  std::string list(const Indices& indices) const {
    std::vector<std::string> items;
    for (const size_t i : indices) {
      const ColumnProfile& each = profiles_[i];
      items.push_back(each.name.empty() ? fmt::format("{} (such as {})", i + 1, quote(each.example))
                                        : fmt::format("{} ({})", i + 1, quote(each.name)));
    }
    return list_names(items, 12);
  }

  std::string list_all() const {
    Indices all;
    for (size_t i = 0; i < profiles_.size(); ++i) all.push_back(i);
    return list(all);
  }

  [[noreturn]] void ask(const Indices& candidates, std::string_view what, std::string_view flag) const {
    if (candidates.empty()) {
      reject("{}: found no column for {}; the columns are {}\nName it with {}.", file_, what, list_all(), flag);
    }
    reject("{}: more than one column could hold {}: {}\nChoose with {}, by name or by number.", file_, what,
           list(candidates), flag);
  }

  Slot at_most_one(const Indices& candidates, std::string_view what, std::string_view flag) const {
    if (candidates.size() > 1) ask(candidates, what, flag);
    return candidates.empty() ? Slot() : candidates.front();
  }

  Slot resolve(const std::optional<std::string>& given, std::string_view flag, bool needed) const {
    if (!given) return std::nullopt;
    size_t number = 0;
    const char* end = given->data() + given->size();
    if (std::from_chars(given->data(), end, number).ptr != end) number = 0;
    if (number >= 1 && number <= profiles_.size() && !taken(number - 1)) return number - 1;
    const Slot found = at_most_one(named(*given), quote(*given), flag);
    if (found || !needed) return found;
    const bool used = (number >= 1 && number <= profiles_.size()) ||
                      std::ranges::any_of(profiles_, [&](const ColumnProfile& each) { return each.name == *given; });
    if (used)
      reject("{}: column {} of {} is given twice\nChoose another of {}.", flag, quote(*given), file_, list_all());
    reject("{}: {} has no column {}; its columns are {}\nGive a name from the header, or a number from 1.", flag, file_,
           quote(*given), list_all());
  }

  void follow_flags() {
    const InputOptions& options = request_.options;
    text_ = resolve(options.text_column, "--text-column", true);
    pair_ = resolve(options.text_pair_column, "--text-pair-column", true);
    if (request_.shape == Shape::text) return;  // The label's number may be another column's, in a file without it.
    if (request_.shape == Shape::labelled && options.label_column && named(*options.label_column).empty()) {
      for (const std::string& each : split_at_commas(*options.label_column)) {
        indicators_.push_back(*resolve(each, "--label-column", true));
      }
      settle_indicators();
    } else {
      label_ = resolve(options.label_column, "--label-column", request_.shape == Shape::labelled);
    }
    target_ = resolve(options.target_column, "--target-column", request_.shape == Shape::translated);
  }

  /// One column is an ordinary label.
  void settle_indicators() {
    if (!indicators_.empty()) label_ = indicators_.front();
    if (indicators_.size() == 1) indicators_.clear();
  }

  void follow_trained_indicators() {
    std::vector<std::string> lacking;
    for (const Column& before : trained_->indicators) {
      const bool in_place = before.name.empty() && std::ssize(profiles_) == trained_->count && before.number >= 1 &&
                            before.number <= trained_->count && !taken(before.number - 1);
      const Slot found =
          in_place ? Slot(before.number - 1) : at_most_one(named(before.name), quote(before.name), "--label-column");
      if (found) indicators_.push_back(*found);
      if (!found) lacking.push_back(column_title(before.name, before.number));
    }
    if (request_.shape == Shape::labelled && !indicators_.empty() && !lacking.empty()) {
      reject(
          "{}: the training file has the label columns {}, and this file does not\nAdd them, or name those to read "
          "with --label-column.",
          file_, list_names(lacking));
    }
    settle_indicators();
  }

  Indices bit_columns() const {
    return free_columns([&](const ColumnProfile& each) {
      return each.bits && !each.name.empty() && !is_id(each) && !is_metadata_name(each.name);
    });
  }

  void follow_trained_names() {
    const auto follow = [&](Slot& slot, const std::optional<Column>& before, std::string_view flag) {
      if (!slot && before) slot = at_most_one(named(before->name), quote(before->name), flag);
    };
    if (!text_ && !request_.needs_pair() && !holding({Values::prose, Values::words}).empty() &&
        !named("text_pair").empty() && trained_->text.name != "text_pair" && !trained_->text_named) {
      reject(
          "{}: the file has pairs of texts, but the model was trained on single texts\n"
          "To read one text of each pair, name it with --text-column.",
          file_);
    }
    follow(text_, trained_->text, "--text-column");
    follow(pair_, trained_->text_pair, "--text-pair-column");
    if (!label_) follow_trained_indicators();
    follow(label_, trained_->label, "--label-column");
    follow(target_, trained_->target, "--target-column");
  }

  void name_label() {
    if (label_ || request_.shape != Shape::labelled) return;
    Indices found = named("label");
    if (found.empty()) found = named("labels");
    if (found.empty()) found = named(Role::label);
    // Beside other columns of 0 and 1, such as "shipping" and "price", these words name one aspect among several.
    const auto is_aspect = [&](size_t i) {
      const std::string name = fold_name(profiles_[i].name);
      return profiles_[i].bits && (name == "quality" || name == "rating" || name == "score" || name == "similarity");
    };
    if (!found.empty() && std::ranges::all_of(found, is_aspect) && bit_columns().size() >= kFewestIndicators) {
      indicators_ = bit_columns();
      return settle_indicators();
    }
    label_ = at_most_one(found, "the label", "--label-column");
  }

  void name_target() {
    if (target_ || request_.shape != Shape::translated) return;
    Indices found = named("target");
    if (found.empty()) found = named(Role::target);
    // "summary, title" has no other source, so file order decides.
    if (found.size() == 2 && !text_ && holding({Values::prose}).size() <= 2) found.erase(found.begin());
    target_ = at_most_one(found, "the target", "--target-column");
  }

  void name_texts() {
    if (may_be_pair() && !pair_) pair_ = at_most_one(named(Role::second_text), "the second text", "--text-pair-column");
    if (!text_ && pair_) text_ = at_most_one(named(Role::first_text), "the first text", "--text-column");
    if (text_ && !lacks_pair()) return;
    Indices found = free_columns([](const ColumnProfile& each) {
      const bool text = has_role(each.name, Role::text) || has_role(each.name, Role::first_text) ||
                        has_role(each.name, Role::second_text);
      return text && each.values != Values::none && !each.bookkeeping;
    });
    constexpr size_t kRowsToShowAConstant = 5;
    drop_if_texts_remain(found, texts_needed(), [](const ColumnProfile& each) {
      return each.values == Values::constant && each.rows >= kRowsToShowAConstant;
    });
    const bool one_text = pair_ || !may_be_pair();
    if (found.size() > 1 && one_text && named("text").size() == 1 && !lacks_target()) found = named("text");
    // In a file of labelled texts, "source" is as a rule where they came from.
    if (found.empty()) {
      found = free_columns([&](const ColumnProfile& each) {
        const bool repeats = each.values == Values::classes || each.values == Values::constant;
        const bool provenance =
            repeats && each.words < 1.5 && profiles_.size() > 2 && !holding({Values::prose}).empty();
        return has_role(each.name, Role::source) && (translates() ? !provenance : each.values == Values::prose);
      });
    }
    if (found.empty() && !text_) found = named("text");
    const bool by_names = found.size() == 2 && !text_ && !pair_ && !request_.needs_pair();
    assign_texts(found);
    const auto is_short = [&](size_t i) { return profiles_[i].words < 1.5 && profiles_[i].values != Values::words; };
    if (by_names && pair_ && is_short(*text_) != is_short(*pair_)) doubt_pair();
  }

  size_t texts_needed() const { return (text_ ? 0 : 1) + (lacks_pair() ? 1 : 0) + (lacks_target() ? 1 : 0); }

  template <typename Test>
  void drop_if_texts_remain(Indices& found, size_t needed, Test test) const {
    Indices rest = found;
    std::erase_if(rest, [&](size_t i) { return test(profiles_[i]); });
    const auto is_text = [&](size_t i) { return profiles_[i].values == Values::prose && !profiles_[i].proper_names; };
    if (static_cast<size_t>(std::ranges::count_if(rest, is_text)) >= std::max<size_t>(needed, 1)) found = rest;
  }

  void doubt_pair() {
    doubts_.push_back(
        fmt::format("columns {} are read as a pair of texts, though they are not alike\n"
                    "Name the one text with --text-column, or confirm the pair with that and --text-pair-column.",
                    list({*text_, *pair_})));
  }

  /// Only their values made these two columns a pair, and one may instead say who wrote the other, or where.
  void check_inferred_pair() {
    const auto [shorter, longer] = std::minmax(profiles_[*text_], profiles_[*pair_],
                                               [](const auto& a, const auto& b) { return a.words < b.words; });
    const bool names = shorter.proper_names && !longer.proper_names;
    // With no header, names that never repeat are as likely titles.
    if (names && (!shorter.name.empty() || !shorter.varied)) ask({*text_, *pair_}, "the text", kTextFlags);
    if (names || (shorter.words < kWordsOfASentence && shorter.words * 2 <= longer.words)) doubt_pair();
  }

  /// Fills what is open, in file order.
  void assign_texts(const Indices& found) {
    std::vector<Slot*> open;
    if (!text_) open.push_back(&text_);
    if (!pair_ && may_be_pair()) open.push_back(&pair_);
    if (lacks_target()) open.push_back(&target_);
    const bool twins = found.size() == 2 && !profiles_[found[0]].name.empty() &&
                       fold_name(profiles_[found[0]].name) == fold_name(profiles_[found[1]].name);
    if (found.size() > open.size() || twins) {
      ask(found, "the text", lacks_target() ? "--text-column and --target-column" : kTextFlags);
    }
    for (size_t i = 0; i < found.size(); ++i) *open[i] = found[i];
  }

  /// For a file of the training file's width, or of that without its label or target.
  void follow_trained_positions() {
    if (text_ || pair_) return;
    const std::optional<Column>& answer = trained_->label ? trained_->label : trained_->target;
    const auto count = static_cast<int>(profiles_.size());
    const bool unanswered = request_.shape == Shape::text && answer && count == trained_->count - 1;
    if (count != trained_->count && !unanswered) return;
    const auto place = [&](const std::optional<Column>& before) -> Slot {
      if (!before || before->number < 1 || before->number > trained_->count) return std::nullopt;
      const int number = before->number - (unanswered && before->number > answer->number ? 1 : 0);
      return number <= count ? Slot(number - 1) : std::nullopt;
    };
    const Slot text = place(trained_->text);
    const Slot pair = place(trained_->text_pair);
    const Slot label = unanswered ? std::nullopt : place(trained_->label);
    const auto fits = [&](size_t i) {
      const ColumnProfile& found = profiles_[i];
      if (taken(i) || found.numeric || found.values == Values::ids || is_known_name(found.name)) return false;
      return !label || found.values == Values::prose || profiles_[*label].values != Values::prose;
    };
    if (!text || !fits(*text) || (pair && !fits(*pair))) return;
    text_ = text;
    pair_ = pair;
    if (!label_) label_ = label;
    if (!target_ && !unanswered) target_ = place(trained_->target);
  }

  void infer_texts() {
    const auto lacks_text = [&] { return !text_ || lacks_pair() || lacks_target(); };
    if (!lacks_text()) return;
    // A first text that was found by name takes no second one by its values, unless one is needed.
    Indices found = holding({Values::prose, Values::words});
    const size_t needed = texts_needed();
    drop_if_texts_remain(found, needed, [](const ColumnProfile& each) {
      const bool incidental = is_id_name(each.name) || is_metadata_name(each.name);
      return each.kept || (incidental && each.words < kWordsOfASentence);
    });
    Indices prose = found;
    std::erase_if(prose, [&](size_t i) { return profiles_[i].values != Values::prose; });
    if (found.size() > needed && prose.size() >= needed && prose != found) {
      if (!words_could_be_labels() && may_be_pair()) ask(found, "the text", kTextFlags);
      found = prose;
    }
    if (request_.shape == Shape::labelled && found.size() > needed && prose.empty() && words_could_be_labels()) {
      ask(found, "the label", "--label-column");
    }
    if (found.size() < needed) add_wordiest(found, needed);
    const bool chosen_freely = !pair_ && !request_.needs_pair();
    assign_texts(found);
    if (chosen_freely && pair_) check_inferred_pair();
    if (!text_) ask({}, "the text", "--text-column");
    if (lacks_target()) ask({}, "the target", "--target-column");
    if (lacks_pair()) {
      reject(
          "{}: the model was trained on pairs of texts, but this file has one text a row; its columns are {}\n"
          "Put a tab between the two texts, or name the second with --text-pair-column.",
          file_, list_all());
    }
  }

  bool words_could_be_labels() const {
    if (label_ || !holding({Values::classes, Values::numbers}).empty()) return false;
    return request_.shape == Shape::text || profiles_.front().rows < kFewRows;
  }

  /// Texts that are short and repeat look like classes. They are still longer than the labels beside them.
  void add_wordiest(Indices& found, size_t needed) const {
    Indices rest = holding({Values::classes, Values::constant, Values::ids}, /*numeric_too=*/false);
    std::ranges::stable_sort(rest, std::greater(), [&](size_t i) { return profiles_[i].words; });
    std::erase_if(rest, [&](size_t i) {
      const bool label = has_role(profiles_[i].name, Role::label) || (!found.empty() && profiles_[i].words < 1.5);
      return (label && !lacks_target()) || (!found.empty() && is_id_name(profiles_[i].name));
    });
    const size_t more = std::min(needed - found.size(), rest.size());
    if (more < rest.size() && profiles_[rest[more]].words == profiles_[rest[more - 1]].words) {
      ask(rest, "the text", kTextFlags);
    }
    found.insert(found.end(), rest.begin(), rest.begin() + static_cast<ptrdiff_t>(more));
    std::ranges::sort(found);
  }

  void infer_label() {
    Indices found = holding({Values::classes, Values::numbers});
    if (found.empty() && profiles_.front().rows < kFewRows) found = holding({Values::words, Values::ids});
    if (found.empty()) found = holding({Values::constant});
    const Indices bits = bit_columns();
    const auto is_bit = [&](size_t i) { return std::ranges::count(bits, i) > 0; };
    if (found.size() >= kFewestIndicators && std::ranges::all_of(found, is_bit)) {
      indicators_ = bits;
      return settle_indicators();
    }
    if (found.size() > 1 && bits.size() > 1) {
      reject(
          "{}: more than one column could hold the label: {}\n"
          "Choose with --label-column, by name or by number. It takes several columns of 0 and 1, parted by commas.",
          file_, list(found));
    }
    if (found.size() != 1) ask(found, "the label", "--label-column");
    label_ = found.front();
    if (is_metadata_name(profiles_[*label_].name)) {
      doubts_.push_back(fmt::format(
          "column {} is read as the label, for want of another\nConfirm it with --label-column.", list(found)));
    }
  }

  std::span<const ColumnProfile> profiles_;
  const RecordRequest& request_;
  const std::optional<Columns>& trained_;
  const std::string& file_;
  Slot text_;
  Slot pair_;
  Slot label_;
  Slot target_;
  Indices indicators_;  ///< With these, `label_` is the first of them.
  std::vector<std::string> doubts_;
};

}  // namespace

Layout choose_columns(std::vector<ColumnProfile> profiles, std::span<const KeptColumn> kept,
                      const RecordRequest& request, const std::string& file) {
  if (request.options.keep_columns != "all") {
    for (const KeptColumn& column : kept) profiles[column.index].kept = true;
  }
  return Chooser(profiles, request, file).choose();
}

std::string describe_columns(const Columns& columns) {
  const auto describe = [](std::string_view role, const std::optional<Column>& column) -> std::string {
    if (!column) return "";
    return fmt::format("{}: {}", role, column_title(column->name, column->number));
  };
  const std::string label = columns.indicators.empty() ? describe(", label", columns.label)
                                                       : fmt::format(", labels: {} columns", columns.indicators.size());
  return describe("text", columns.text) + describe(", second text", columns.text_pair) + label +
         describe(", target", columns.target);
}

}  // namespace lockstep
