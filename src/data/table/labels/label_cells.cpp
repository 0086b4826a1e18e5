#include "data/table/labels/label_cells.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "data/table/labels/label_lists.h"

namespace lockstep {
namespace {

using Texts = std::vector<std::string>;

std::string_view cell_of(const Row& row, const Column& column) {
  return static_cast<size_t>(column.number) <= row.cells.size() ? trim_cell(row.cells[column.number - 1]) : "";
}

Texts without_repeats(Texts labels) {
  std::unordered_set<std::string> seen;
  std::erase_if(labels, [&](const std::string& label) { return !seen.insert(label).second; });
  return labels;
}

template <typename Test>
bool all_labels(const LabelCounts& counts, Test test) {
  return std::ranges::all_of(counts, [&](const auto& each) { return test(each.first); });
}

bool any_holds(const LabelCounts& counts, char letter) {
  return !all_labels(counts, [&](const std::string& label) { return label.find(letter) == std::string::npos; });
}

bool is_bracketed(std::string_view cell) { return cell.starts_with('[') && cell.ends_with(']'); }

/// "0110", "0 1 1 0" or "0,1,1,0", of one length throughout.
bool are_bit_strings(const LabelCounts& counts) {
  const auto bits = [](const std::string& cell) {
    return std::ranges::count(cell, '0') + std::ranges::count(cell, '1');
  };
  return !counts.empty() && all_labels(counts, [&](const std::string& cell) {
    return cell.find_first_not_of("01 ,;") == std::string::npos && bits(cell) > 2 &&
           bits(cell) == bits(counts.begin()->first);
  });
}

char find_separator(const LabelCounts& counts) {
  if (any_holds(counts, ',')) return ',';
  if (const auto joined = find_joined_label(counts)) return joined->separator;
  for (const char separator : {';', '|'}) {
    if (any_holds(counts, separator)) return separator;
  }
  return ',';
}

/// Class numbers are listed in rising order, and decimals have no such habit. Half stars would pass, but vary little.
bool look_like_listed_numbers(const LabelCounts& counts, std::string_view column) {
  std::set<int64_t> seconds;
  for (const auto& [label, count] : counts) {
    const Texts parts = split_at_commas(label);
    if (parts.size() < 2) continue;
    const auto first = parse_integer(parts[0]);
    const auto second = parse_integer(parts[1]);
    if (!first || !second || *first >= *second || parts[1].starts_with('0')) return false;
    if (!counts.contains(parts[0]) && !counts.contains(parts[1])) continue;
    seconds.insert(*second);
  }
  const bool plural = fold_name(column) == "labels" || fold_name(column) == "categories";
  return !std::ranges::all_of(seconds, [](int64_t second) { return second % 5 == 0; }) &&
         (plural || seconds.size() > 2);
}

std::optional<std::string> given_or_trained(const std::optional<std::string>& given, const RecordRequest& request,
                                            std::optional<std::string> Columns::* field) {
  return given || !request.trained ? given : *request.trained.*field;
}

}  // namespace

LabelCells::LabelCells(Layout& layout, const RecordRequest& request, std::span<const Row> sample, std::string file,
                       char delimiter)
    : column_(*layout.columns.label),
      indicators_(layout.columns.indicators),
      file_(std::move(file)),
      missing_(given_or_trained(request.options.missing_labels, request, &Columns::missing_labels)),
      only_one_(request.options.single_label) {
  Columns& columns = layout.columns;
  columns.missing_labels = given_or_trained(request.options.missing_labels, request, &Columns::missing_labels);
  columns.labels = given_or_trained(request.options.labels, request, &Columns::labels);
  names_ = split_at_commas(columns.labels.value_or(""));
  if (without_repeats(names_).size() < names_.size()) reject("--labels: a name is given twice\nGive each once.");
  if (!indicators_.empty()) {
    if (columns.labels && names_.size() != indicators_.size()) {
      reject("--labels: found {}, but {} has {} label columns\nGive one for each.",
             count_of(std::ssize(names_), "name"), file_, indicators_.size());
    }
    for (size_t i = names_.size(); i < indicators_.size(); ++i) {
      const Column& column = indicators_[i];
      names_.push_back(column.name.empty() ? fmt::format("column_{}", column.number) : column.name);
    }
    layout.several_labels = !only_one_;
    return;
  }

  Sample labelled;
  LabelCounts counts;
  for (const Row& row : sample) {
    if (label_cell(row).empty() || is_missing(label_cell(row))) continue;
    labelled.push_back(&row);
    ++counts[std::string(label_cell(row))];
  }
  if (request.options.multi_label) {
    separator_ = columns.label_separator = request.trained ? request.trained->label_separator : find_separator(counts);
    bit_strings_ = are_bit_strings(counts);
  }
  bare_lists_ = all_labels(counts, is_bracketed) && (separator_ || (!only_one_ && any_holds(counts, ',')));
  lists_ = separator_ || !all_labels(counts, [&](const std::string& cell) { return !as_list(cell); });
  layout.several_labels = lists_ && !only_one_;
  if (lists_) {
    detect_multi_hot(labelled, request, layout.accounting);
  } else {
    detect_one_label(labelled, counts, request, delimiter);
  }
  const auto is_named = [&](const std::string& cell) {
    const auto is_name = [&](const std::string& label) { return std::ranges::count(names_, label) > 0; };
    return std::ranges::all_of(as_list(cell).value_or(Labels{cell}), is_name);
  };
  already_named_ = request.trained ? !request.trained->labels : !names_.empty() && all_labels(counts, is_named);
  if (already_named_) columns.labels.reset();
  if (multi_hot_ && !columns.labels) columns.labels = list_names(names_, names_.size());
}

std::string_view LabelCells::label_cell(const Row& row) const { return cell_of(row, column_); }

bool LabelCells::is_missing(std::string_view cell) const {
  // Among several labels an empty cell says that none applies, unless it is itself given as a mark.
  return missing_.contains(cell) || (cell.empty() && !missing_.empty() && !separator_);
}

std::optional<Texts> LabelCells::as_list(std::string_view cell) const {
  if (auto list = parse_labels(cell)) return list;
  if (bare_lists_ && is_bracketed(cell)) return split_at_commas(cell.substr(1, cell.size() - 2));
  if (bit_strings_) {
    Texts bits;
    for (const char letter : cell) {
      if (letter != ' ' && letter != ',' && letter != ';') bits.emplace_back(1, letter);
    }
    return bits;
  }
  return separator_ ? std::optional(split_at(cell, *separator_)) : std::nullopt;
}

void LabelCells::detect_one_label(const Sample& sample, const LabelCounts& counts, const RecordRequest& request,
                                  char delimiter) {
  const bool open_question = !only_one_ && !request.trained;
  if (open_question && are_bit_strings(counts)) {
    for (const auto& [label, count] : counts) {
      if (std::ranges::count(label, '1') > 1) ask_if_several(sample, label);
    }
  }
  if (!all_labels(counts, is_number)) {
    const std::optional<JoinedLabel> joined = open_question ? find_joined_label(counts) : std::nullopt;
    if (joined && joined->evident) ask_if_several(sample, joined->label);
    return;
  }
  const auto has_comma = [](std::string_view label) { return label.find(',') != std::string_view::npos; };
  const auto first = std::ranges::find_if(sample, [&](const Row* row) { return has_comma(label_cell(*row)); });
  const bool like_thousands = all_labels(counts, [&](const std::string& label) {
    return !has_comma(label) || (label.size() == label.find(',') + 4 && label.front() != '0');
  });
  // A spreadsheet writes semicolons just where the comma is its decimal mark.
  decimal_commas_ = delimiter == ';' || (all_labels(counts, has_comma) && !like_thousands);
  if (first == sample.end()) return;
  if (!decimal_commas_) {
    reject(
        "{}:{}: the label {} could be one number or several labels\n"
        "Write numbers with a decimal point and no commas, or pass --multi-label.",
        file_, (*first)->line, quote(label_cell(**first)));
  }
  if (open_question && look_like_listed_numbers(counts, column_.name)) {
    ask_if_several(sample, std::string(label_cell(**first)));
  }
}

void LabelCells::ask_if_several(const Sample& sample, const std::string& label) const {
  const Row* row = *std::ranges::find(sample, label, [&](const Row* each) { return label_cell(*each); });
  reject(
      "{}:{}: the label {} could be one {} or several labels\nPass --multi-label to split it, or --single-label to "
      "take it whole.",
      file_, row->line, quote(label), decimal_commas_ ? "number" : "label");
}

void LabelCells::detect_multi_hot(const Sample& sample, const RecordRequest& request, Accounting& accounting) {
  std::set<size_t> sizes;
  bool bits = true;
  bool fractions = true;
  int64_t with_repeats = 0;
  int64_t empty = 0;
  bool falling = false;
  for (const Row* row : sample) {
    const Labels list = as_list(label_cell(*row)).value_or(Labels{std::string(label_cell(*row))});
    sizes.insert(list.size());
    for (const std::string& item : list) {
      bits &= parse_bit(item).has_value() || missing_.contains(item);
      fractions &= parse_number(item) >= 0 && parse_number(item) <= 1;
    }
    with_repeats += without_repeats(list).size() < list.size() ? 1 : 0;
    empty += label_cell(*row) == "[]" ? 1 : 0;
    falling |= list.size() == 2 && parse_bit(list[0]) == true && parse_bit(list[1]) == false;
  }
  if (sample.empty()) return;
  const Row& first = *sample.front();
  const size_t width = as_list(label_cell(first)).value_or(Labels()).size();
  const bool one_width = sizes.size() == 1 && width > 1;
  // As a set of class numbers, a list would repeat none, and the lists would not all be {0, 1}.
  multi_hot_ = bits && (with_repeats > 0 || (one_width && (falling || names_.size() == 2)));
  if (multi_hot_) {
    const bool named = !names_.empty();
    for (size_t i = 0; !named && i < width; ++i) names_.push_back(std::to_string(i));
  } else if (fractions && !bits && one_width) {
    reject(
        "{}:{}: the label {} is a list of fractions, but each label either applies or not\nRound them to 0 or 1, or "
        "choose another column with --label-column.",
        file_, first.line, quote(label_cell(first)));
  } else if (with_repeats * 2 > std::ssize(sample)) {
    accounting.warn(
        "most lists of labels repeat a label, as votes or the tags of words do; each counts as a set\nIf the labels "
        "are elsewhere, name them with --label-column.");
  } else if (empty > 0 && *sizes.rbegin() == 1 && !request.options.multi_label) {
    accounting.warn(
        "{} an empty list, and the others one label each\nIf those are yet to be labelled, pass --missing-labels=[]",
        count_of(empty, "row has", "rows have"));
  }
}

std::optional<Texts> LabelCells::read(const Row& row) const {
  std::optional<Labels> labels = indicators_.empty() ? read_cell(row) : read_indicators(row);
  if (labels && only_one_ && labels->size() != 1) {
    reject("{}:{}: found {}, but --single-label expects one\nPass --multi-label instead.", file_, row.line,
           count_of(std::ssize(*labels), "label"));
  }
  return labels;
}

std::optional<Texts> LabelCells::read_cell(const Row& row) const {
  const std::string_view cell = label_cell(row);
  if (is_missing(cell)) return std::nullopt;
  std::optional<Labels> list = as_list(cell);
  if (list && !lists_) {
    reject("{}:{}: the label {} is a list, but those at the start of the file are not\nPass --multi-label.", file_,
           row.line, quote(cell));
  }
  if (!list) {
    if (cell.empty()) {
      reject("{}:{}: the label ({}) is empty\n{}", file_, row.line, column_title(column_.name, column_.number),
             kEmptyLabelAdvice);
    }
    list = {std::string(cell)};
    if (decimal_commas_ && is_number(cell)) std::ranges::replace(list->front(), ',', '.');
  }
  const size_t marks = std::erase_if(*list, [&](const std::string& label) { return missing_.contains(label); });
  if (marks > 0 && (list->empty() || multi_hot_)) return std::nullopt;
  if (multi_hot_) return by_position(*list, row);
  for (std::string& label : *list) label = name_of(std::move(label), row);
  return without_repeats(std::move(*list));
}

std::optional<Texts> LabelCells::read_indicators(const Row& row) const {
  Labels labels;
  for (size_t i = 0; i < indicators_.size(); ++i) {
    const std::string_view cell = cell_of(row, indicators_[i]);
    if (missing_.contains(cell)) return std::nullopt;
    const std::string word = fold_name(cell);
    const bool ticked = word == "x" || word == "yes" || parse_bit(cell) == true;
    if (!ticked && !cell.empty() && word != "no" && !parse_bit(cell)) {
      reject(
          "{}:{}: the label column {} holds {}, but 0 or 1 was expected\nName other columns with --label-column, or "
          "leave out such rows with --missing-labels={}",
          file_, row.line, column_title(indicators_[i].name, indicators_[i].number), quote(cell), quote(cell));
    }
    if (ticked) labels.push_back(names_[i]);
  }
  return labels;
}

Texts LabelCells::by_position(const Labels& bits, const Row& row) const {
  if (bits.size() != names_.size() ||
      !std::ranges::all_of(bits, [](const auto& bit) { return parse_bit(bit).has_value(); })) {
    reject(
        "{}:{}: the label is {}, but a 0 or 1 was expected for each of {}\nCorrect the list, or give a name for each "
        "position with --labels.",
        file_, row.line, quote(label_cell(row)), count_of(std::ssize(names_), "label"));
  }
  Labels labels;
  for (size_t i = 0; i < bits.size(); ++i) {
    if (*parse_bit(bits[i])) labels.push_back(names_[i]);
  }
  return labels;
}

std::string LabelCells::name_of(std::string label, const Row& row) const {
  const bool is_name = std::ranges::count(names_, label) > 0;
  if (names_.empty() || (is_name && already_named_)) return label;
  const std::optional<double> number = parse_number(label);
  if (number && *number >= 0 && *number < static_cast<double>(names_.size())) {
    if (const auto index = static_cast<size_t>(*number); static_cast<double>(index) == *number) return names_[index];
  }
  if (is_name) return label;
  reject(
      "{}:{}: found the label {}, but --labels names the numbers from 0 to {}\n"
      "Give a name for each number, counting from 0, or leave out such rows with --missing-labels={}",
      file_, row.line, quote(label), names_.size() - 1, quote(label));
}

}  // namespace lockstep
