#include "data/label_checks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

/// "None" and "other" are left out, since they often name a class.
constexpr auto kWordsForMissing = std::to_array<std::string_view>(
    {"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "_", "unlabeled", "unlabelled", "unsup"});
constexpr std::array kNumbersForMissing{-1.0, -9.0, -99.0, -100.0, -999.0, -9999.0};

/// Whether the label is a number that stands apart from the other classes: -1 is ordinary beside 1 alone, or beside -2.
bool is_number_for_missing(const std::string& label, const LabelCounts& counts) {
  const std::optional<double> number = parse_number(label);
  if (!number || std::ranges::count(kNumbersForMissing, *number) == 0) return false;
  return std::ranges::none_of(counts, [&](const auto& other) {
    const std::optional<double> value = parse_number(other.first);
    if (!value || value == number) return false;
    return (*value < 0 && std::ranges::count(kNumbersForMissing, *value) == 0) || (counts.size() == 2 && *value == 1);
  });
}

/// Classes are numbered from 0 or 1 without gaps, and each has examples. Counts and prices are not like that.
bool look_like_quantities(const LabelCounts& counts) {
  constexpr int64_t kDozens = 16;
  constexpr int64_t kHundreds = 200;
  constexpr int64_t kFewExamples = 3;
  const int64_t classes = std::ssize(counts);
  if (classes < kDozens) return false;
  double largest = 0;
  int64_t rare = 0;
  for (const auto& [label, count] : counts) {
    const std::optional<double> number = parse_number(label);
    if (!number || *number != std::floor(*number)) return false;
    largest = std::max(largest, std::abs(*number));
    rare += count < kFewExamples ? 1 : 0;
  }
  return classes >= kHundreds || largest > static_cast<double>(classes) || rare * 5 > classes;
}

/// As texts and ids are. Numbers have their own warning.
bool are_mostly_unique(const LabelCounts& counts) {
  constexpr int64_t kFewest = 20;
  int64_t examples = 0;
  int64_t unique = 0;
  for (const auto& [label, count] : counts) {
    examples += count;
    unique += count == 1 && !parse_number(label) ? 1 : 0;
  }
  return unique >= kFewest && unique * 2 > examples;
}

/// A part is a label where it stands alone, or leads in one label and follows in another: "FOOD" in "FOOD#PRICE" is
/// neither. Single labels often hold a space, a slash or a plus, so with those every part must stand alone.
std::optional<JoinedLabel> joined_by(char separator, const LabelCounts& counts) {
  const bool common = std::string_view("+/ ").find(separator) != std::string_view::npos;
  std::set<std::string> leading;
  std::set<std::string> following;
  std::vector<std::pair<const std::string*, std::set<std::string>>> candidates;
  for (const auto& [label, count] : counts) {
    const std::vector<std::string> parts = split_at(label, separator);
    if (parts.size() < 2) continue;
    leading.insert(parts.front());
    std::copy_if(parts.begin() + 1, parts.end(), std::inserter(following, following.end()),
                 [&](const std::string& part) { return part != parts.front(); });
    candidates.emplace_back(&label, std::set(parts.begin(), parts.end()));
  }
  const auto is_label = [&](const std::string& part) {
    return counts.contains(part) || (!common && leading.contains(part) && following.contains(part));
  };
  std::optional<JoinedLabel> joined;
  for (const auto& [label, parts] : candidates) {
    const size_t labels = std::ranges::count_if(parts, is_label);
    if (parts.size() < 2 || labels < (common ? parts.size() : 1)) continue;
    joined = {.label = *label, .separator = separator, .evident = joined.has_value() || (!common && labels > 1)};
    if (joined->evident) break;
  }
  return joined;
}

}  // namespace

MissingLabels::MissingLabels(const std::optional<std::string>& given) {
  if (!given) return;
  marks_ = split_at_commas(*given);
  if (std::ssize(marks_) <= std::ranges::count(*given, ',')) marks_.emplace_back();
}

bool MissingLabels::contains(std::string_view label) const {
  return std::ranges::any_of(marks_, [&](const std::string& mark) {
    return mark == label || (parse_number(mark) && parse_number(mark) == parse_number(label));
  });
}

std::optional<JoinedLabel> find_joined_label(const LabelCounts& counts) {
  std::optional<JoinedLabel> doubtful;
  for (const char separator : std::string_view(",;|#+/ ")) {
    std::optional<JoinedLabel> joined = joined_by(separator, counts);
    if (joined && joined->evident) return joined;
    if (!doubtful) doubtful = std::move(joined);
  }
  return doubtful;
}

std::vector<std::string> doubts_about_classes(const LabelCounts& counts, SettledLabels settled) {
  std::vector<std::string> doubts;
  for (const auto& [label, count] : counts) {
    if (std::ranges::count(kWordsForMissing, fold_name(label)) == 0 && !is_number_for_missing(label, counts)) continue;
    doubts.push_back(
        fmt::format("the label {} counts as a class, with {}\nIf it marks a missing label, pass --missing-labels={}",
                    quote(label), count_of(count, "example"), quote(label)));
  }
  if (!settled.classes && look_like_quantities(counts)) {
    doubts.push_back(fmt::format(
        "{} different whole numbers each count as a class\nIf they are quantities, pass --regression.", counts.size()));
  }
  if (are_mostly_unique(counts)) {
    doubts.push_back(
        fmt::format("most examples have a label of their own, such as {}\nIf the labels are elsewhere, name them with "
                    "--label-column.",
                    quote(counts.begin()->first)));
  }
  if (const auto joined = settled.whole ? std::nullopt : find_joined_label(counts)) {
    doubts.push_back(
        fmt::format("the label {} looks like several labels, but counts as one\nPass --multi-label to split it.",
                    quote(joined->label)));
  }
  return doubts;
}

}  // namespace lockstep
