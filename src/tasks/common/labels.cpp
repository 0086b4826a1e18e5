#include "tasks/common/labels.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <set>

#include "base/log.h"
#include "base/numbers.h"

namespace lockstep {
namespace {

bool is_numeric(const std::string& label) { return parse_number(label).has_value(); }

bool is_fractional(const std::string& label) {
  const std::optional<double> number = parse_number(label);
  return number && *number != std::floor(*number);
}

/// "1.0" as "1". A data frame writes a column of whole numbers either way, depending on what else it held.
std::string without_zero_fraction(const std::string& label) {
  const size_t point = label.find('.');
  const bool whole = point != std::string::npos && label.find_first_not_of('0', point + 1) == std::string::npos;
  return whole && parse_integer(label.substr(0, point)) ? label.substr(0, point) : label;
}

/// What a reader takes a label for: its letter case, its Unicode form and a final full stop aside.
std::string as_read(const std::string& label) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(label.c_str())), std::free);
  std::string text = folded ? reinterpret_cast<const char*>(folded.get()) : label;
  if (text.ends_with('.')) text.pop_back();
  return text;
}

/// Numbers go by value, so that 10 follows 9.
void sort_labels(std::vector<std::string>& names) {
  std::ranges::sort(names);
  if (std::ranges::all_of(names, is_numeric)) {
    std::ranges::stable_sort(names, {}, [](const std::string& name) { return *parse_number(name); });
  }
}

/// Fractions among numbers mean regression. A few words among many of them are faults in the file, and not classes.
bool looks_like_regression(const std::set<std::string>& distinct) {
  const int64_t words = std::ssize(distinct) - std::ranges::count_if(distinct, is_numeric);
  return std::ranges::count_if(distinct, is_fractional) > words;
}

}  // namespace

Labels Labels::infer(std::span<const LabelCell> cells, bool several, std::string source, const LabelOptions& options) {
  std::set<std::string> distinct;
  for (const LabelCell& cell : cells) {
    for (const std::string& label : cell.labels) distinct.insert(without_zero_fraction(label));
  }
  constexpr size_t kManyClasses = 20;
  if (!options.regression && !several && distinct.size() > std::max(kManyClasses, cells.size() / 2) &&
      std::ranges::all_of(distinct, is_numeric) && !looks_like_regression(distinct)) {
    reject(
        "{}: the labels are whole numbers, and most occur only once\nGive --regression to predict a number, or "
        "--no-regression if they are classes.",
        source);
  }
  const bool regression = options.regression.value_or(!several && looks_like_regression(distinct));
  if (regression && several) reject("--regression: {} has lists of labels, where one number is needed", source);
  if (distinct.empty()) reject("{}: no example has a label", source);
  if (distinct.size() == 1 && !several) {
    reject(
        "{}: every example has the label {}, so there is only one class and nothing to learn\n"
        "Add examples of another, or check the column with --label-column.",
        source, quote(*distinct.begin()));
  }
  if (regression) return {Kind::regression, {"value"}, std::move(source), options};
  std::vector<std::string> names(distinct.begin(), distinct.end());
  sort_labels(names);
  return {several ? Kind::several : Kind::classes, std::move(names), std::move(source), options};
}

Labels::Labels(Kind kind, std::vector<std::string> names, std::string source, const LabelOptions& options)
    : kind_(kind), names_(std::move(names)), source_(std::move(source)), threshold_(options.threshold) {
  for (const std::string& name : names_) {
    if (!indices_.emplace(name, indices_.size()).second)
      reject("{}: two outputs have the label {}", source_, quote(name));
  }
  if (kind_ != Kind::several && threshold_ != LabelOptions().threshold) {
    reject("--threshold is for several labels an example, and each example in {} has one", source_);
  }
  if (!is_binary()) {
    if (options.positive_label) reject("--positive-label is for exactly two classes, and {} has other labels", source_);
    return;
  }
  std::vector<std::string> sorted = names_;
  sort_labels(sorted);
  positive_ = index_of(options.positive_label.value_or(sorted.back()));
  if (positive_ < 0) {
    reject("--positive-label: {} does not occur in {}, which has: {}", quote(*options.positive_label), source_,
           list_names(names_));
  }
}

int64_t Labels::index_of(const std::string& label) const {
  auto found = indices_.find(label);
  if (found == indices_.end()) found = indices_.find(without_zero_fraction(label));
  // Transformers' name for an output that was given none.
  if (found == indices_.end()) found = indices_.find("LABEL_" + without_zero_fraction(label));
  return found == indices_.end() ? -1 : found->second;
}

Target Labels::encode(const LabelCell& cell) const {
  if (kind_ != Kind::several && cell.labels.size() != 1) {
    reject("{}:{}: found {}, but each example in {} has one", cell.file, cell.line,
           count_of(std::ssize(cell.labels), "label"), source_);
  }
  Target target;
  if (kind_ == Kind::regression) {
    target.value = static_cast<float>(parse_number(cell.labels[0]).value_or(NAN));
    if (!std::isfinite(target.value)) {
      reject(
          "{}:{}: label {} is not a number, which regression needs\nLeave out such rows with --missing-labels, or "
          "train with --no-regression if the labels are classes.",
          cell.file, cell.line, quote(cell.labels[0]));
    }
    return target;
  }
  for (const std::string& label : cell.labels) {
    target.classes.push_back(index_of(label));
    if (target.classes.back() < 0) {
      reject(
          "{}:{}: label {} does not occur in {}, which has: {}\nAdd examples of it to the training file, or leave out "
          "its rows with --missing-labels.",
          cell.file, cell.line, quote(label), source_, list_names(names_));
    }
  }
  std::ranges::sort(target.classes);
  target.classes.erase(std::ranges::unique(target.classes).begin(), target.classes.end());
  return target;
}

std::string Labels::describe(std::span<const Target> targets) const {
  if (kind_ == Kind::regression) {
    const auto [least, most] = std::ranges::minmax(targets, {}, &Target::value);
    return fmt::format("regression, on values from {} to {}", least.value, most.value);
  }
  const std::map<std::string, int64_t> counts = count(targets);
  std::vector<std::string> counted;
  counted.reserve(names_.size());
  for (const std::string& name : names_) counted.push_back(fmt::format("{} ({})", name, counts.at(name)));
  return fmt::format("{}: {}{}",
                     kind_ == Kind::several ? count_of(outputs(), "label") + ", several an example"
                                            : count_of(outputs(), "class", "classes"),
                     list_names(counted, 6), is_binary() ? "; the positive label is " + quote(names_[positive_]) : "");
}

std::map<std::string, int64_t> Labels::count(std::span<const Target> targets) const {
  std::map<std::string, int64_t> counts;
  if (kind_ == Kind::regression) return counts;
  for (const std::string& name : names_) counts[name] = 0;
  for (const Target& target : targets) {
    for (const int64_t index : target.classes) ++counts[names_[index]];
  }
  return counts;
}

std::string Labels::show(const Target& target) const {
  if (kind_ == Kind::regression) return fmt::format("{}", target.value);
  std::vector<std::string> names;
  names.reserve(target.classes.size());
  for (const int64_t index : target.classes) names.push_back(quote(names_[index]));
  return names.empty() ? "no label" : list_names(names);
}

void Labels::warn_of_doubtful(const Log& log) const {
  std::map<std::string, std::string> by_folded_name;
  for (const std::string& name : names_) {
    const std::string folded = as_read(name);
    if (const auto [other, added] = by_folded_name.emplace(folded, name); !added) {
      log.warn("the labels {} and {} look alike, and count as two", quote(other->second), quote(name));
    }
  }
}

OptionValues Labels::settle(const OptionValues& options) const {
  LabelOptions own = options.get<LabelOptions>();
  own.regression = kind_ == Kind::regression;
  if (is_binary()) own.positive_label = names_[positive_];
  InputOptions input = options.get<InputOptions>();
  input.multi_label = kind_ == Kind::several;
  return options.with(std::move(own)).with(std::move(input));
}

void Labels::add_to(ModelCard& card) const {
  card.labels = names_;
  if (is_binary()) card.options["positive-label"] = names_[positive_];
  if (kind_ == Kind::several) {
    card.options["multi-label"] = "true";
    card.options["threshold"] = fmt::format("{}", threshold_);
  }
}

}  // namespace lockstep
