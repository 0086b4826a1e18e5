#include "data/table/column_profile.h"

#include <algorithm>
#include <unordered_set>

#include "data/annotations.h"
#include "data/cells.h"
#include "data/table/labels/label_lists.h"

namespace lockstep {
namespace {

/// "a-0017", a hash, an address, a date or a time.
bool is_code(std::string_view cell) {
  if (std::ranges::any_of(cell, [](uint8_t byte) { return byte >= 0x80; })) return false;
  const size_t digits = std::ranges::count_if(cell, [](char byte) { return byte >= '0' && byte <= '9'; });
  if (cell.find(' ') != std::string_view::npos) {
    const bool mostly_digits =
        digits * 2 > cell.size() || (digits * 3 > cell.size() && std::ranges::count(cell, ':') > 1);
    return mostly_digits && cell.find(':') != std::string_view::npos;
  }
  return digits > 0 || cell.starts_with("http");
}

/// "San Luis, CA" or "Apr 6 2009". Capitals throughout say nothing, since some people write so.
bool is_proper_name(std::string_view cell) {
  constexpr size_t kLongestName = 48;
  const auto is_lower = [](char byte) { return byte >= 'a' && byte <= 'z'; };
  if (cell.size() > kLongestName || std::ranges::none_of(cell, is_lower)) return false;
  const auto starts_name = [](char byte) { return (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9'); };
  const auto starts_other_word = [&](char before, char byte) { return before == ' ' && !starts_name(byte); };
  return starts_name(cell.front()) && std::ranges::adjacent_find(cell, starts_other_word) == cell.end();
}

/// Counts over the cells of a column that are not blank.
class Tally {
 public:
  void add(std::string_view cell, bool multi_label) {
    ++cells_;
    distinct_.insert(cell);
    words_ += count_words(cell);
    const bool number = is_number(cell);
    numbers_ += number ? 1 : 0;
    codes_ += (number ? is_integer(cell) : is_code(cell)) ? 1 : 0;
    lists_ += parse_labels(cell) ? 1 : 0;
    bits_ += parse_bit(cell) ? 1 : 0;
    proper_names_ += is_proper_name(cell) ? 1 : 0;
    if (!multi_label) return;
    for (std::string& part : split_at_commas(cell)) {
      ++parts_;
      distinct_parts_.insert(std::move(part));
    }
  }

  double mean_words() const { return cells_ == 0 ? 0 : words_ / static_cast<double>(cells_); }
  bool numeric() const { return cells_ > 0 && nearly_all(numbers_); }
  bool bits() const { return cells_ > 0 && bits_ == cells_; }
  bool lists() const { return cells_ > 0 && nearly_all(lists_); }
  bool proper_names() const { return cells_ > 0 && proper_names_ * 3 >= cells_ * 2; }
  bool varied(size_t rows) const { return distinct_.size() * 100 >= rows * 85; }

  Values values() const {
    if (cells_ == 0) return Values::none;
    if (cells_ > 1 && distinct_.size() == 1) return Values::constant;
    if (nearly_all(lists_)) return Values::classes;
    if (distinct_parts_.size() * 2 <= parts_ && words_ < kWordsOfASentence * static_cast<double>(parts_) &&
        !numeric()) {
      return Values::classes;
    }
    if (nearly_all(codes_) && nearly_all(distinct_.size())) return Values::ids;
    if (numeric()) return Values::numbers;
    if (distinct_.size() * 2 <= cells_ && mean_words() < kWordsOfASentence) return Values::classes;
    return mean_words() < 1.5 ? Values::words : Values::prose;
  }

 private:
  bool nearly_all(size_t count) const { return count * 100 >= cells_ * 85; }

  size_t cells_ = 0;
  size_t numbers_ = 0;
  size_t codes_ = 0;
  size_t lists_ = 0;
  size_t bits_ = 0;
  size_t proper_names_ = 0;
  size_t parts_ = 0;
  double words_ = 0;
  std::unordered_set<std::string_view> distinct_;
  std::unordered_set<std::string> distinct_parts_;
};

}  // namespace

double count_words(std::string_view cell) {
  const auto spaces = std::ranges::count(cell, ' ');
  const auto ideographs = std::ranges::count_if(cell, [](uint8_t byte) { return byte >= 0xE3 && byte <= 0xED; });
  return static_cast<double>(spaces) + std::max(1.0, static_cast<double>(ideographs) / 2);
}

std::vector<ColumnProfile> profile_columns(std::span<const std::string> names, std::span<const Row> rows,
                                           bool multi_label) {
  std::vector<ColumnProfile> profiles;
  // One name such as "comments" may be anybody's.
  const bool exported = std::ranges::count_if(names, is_bookkeeping_key) > 1;
  for (size_t column = 0; column < names.size(); ++column) {
    Tally tally;
    std::string_view example;
    for (const Row& row : rows) {
      const std::string_view cell = column < row.cells.size() ? trim_cell(row.cells[column]) : "";
      if (!cell.empty()) tally.add(cell, multi_label);
      if (example.empty()) example = cell;
    }
    profiles.push_back({.name = names[column],
                        .example = std::string(example),
                        .values = tally.values(),
                        .numeric = tally.numeric(),
                        .words = tally.mean_words(),
                        .rows = rows.size(),
                        .bits = tally.bits(),
                        .lists = tally.lists(),
                        .proper_names = tally.proper_names(),
                        .varied = tally.varied(rows.size()),
                        .bookkeeping = is_bookkeeping_key(names[column]) &&
                                       (exported ? tally.values() != Values::prose || names[column] == "meta"
                                                 : example == "[]" || example == "{}")});
  }
  return profiles;
}

}  // namespace lockstep
