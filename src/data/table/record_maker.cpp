#include "data/table/record_maker.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "data/cells.h"

namespace lockstep {
namespace {

std::string_view cell_of(const Row& row, const Column& column) {
  return static_cast<size_t>(column.number) <= row.cells.size() ? trim_cell(row.cells[column.number - 1]) : "";
}

std::vector<std::string> without_repeats(std::vector<std::string> labels) {
  std::unordered_set<std::string> seen;
  std::erase_if(labels, [&](const std::string& label) { return !seen.insert(label).second; });
  return labels;
}

}  // namespace

RecordMaker::RecordMaker(Columns columns, const RecordRequest& request, std::span<const Row> sample, std::string file,
                         char delimiter)
    : columns_(std::move(columns)),
      file_(std::move(file)),
      shape_(request.shape),
      split_at_commas_(request.options.multi_label) {
  if (!columns_.label) return;
  const auto has_list = [&](const Row& row) { return parse_label_list(cell_of(row, *columns_.label)).has_value(); };
  several_labels_ = split_at_commas_ || std::ranges::any_of(sample, has_list);
  if (!several_labels_) detect_decimal_commas(sample, delimiter);
}

void RecordMaker::detect_decimal_commas(std::span<const Row> sample, char delimiter) {
  const Row* first = nullptr;
  bool all_have_commas = true;
  bool all_like_thousands = true;
  for (const Row& row : sample) {
    const std::string_view cell = cell_of(row, *columns_.label);
    if (!cell.empty() && !is_number(cell)) return;
    const size_t comma = cell.find(',');
    all_have_commas &= comma != std::string_view::npos;
    if (comma == std::string_view::npos) continue;
    all_like_thousands &= cell.size() == comma + 4 && cell.front() != '0';
    if (first == nullptr) first = &row;
  }
  // A spreadsheet writes semicolons just where the comma is its decimal mark.
  decimal_commas_ = delimiter == ';' || (all_have_commas && !all_like_thousands);
  if (first != nullptr && !decimal_commas_) {
    reject(
        "{}:{}: the label {} could be one number or several labels\n"
        "Write numbers with a decimal point and no commas, or pass --multi-label.",
        file_, first->line, quote(cell_of(*first, *columns_.label)));
  }
}

Record RecordMaker::make(Row row) const {
  Record record{.text = take_text(row, columns_.text, "text"), .line = row.line};
  if (columns_.text_pair) record.text_pair = take_text(row, *columns_.text_pair, "second text");
  if (columns_.target) record.target = take_text(row, *columns_.target, "target");
  if (columns_.label) record.labels = labels_of(row);
  return record;
}

std::string RecordMaker::take_text(Row& row, const Column& column, std::string_view what) const {
  if (shape_ != Shape::text && cell_of(row, column).empty()) reject_empty(row, column, what);
  return std::move(row.cells[column.number - 1]);
}

std::vector<std::string> RecordMaker::labels_of(const Row& row) const {
  const std::string_view cell = cell_of(row, *columns_.label);
  if (auto list = parse_label_list(cell)) {
    if (several_labels_) return without_repeats(std::move(*list));
    reject("{}:{}: the label {} is a list, but those at the start of the file are not\nPass --multi-label.", file_,
           row.line, quote(cell));
  }
  if (split_at_commas_) return without_repeats(split_at_commas(cell));
  if (cell.empty()) reject_empty(row, *columns_.label, "label");
  std::string label(cell);
  if (decimal_commas_ && is_number(label)) std::ranges::replace(label, ',', '.');
  return {std::move(label)};
}

void RecordMaker::reject_empty(const Row& row, const Column& column, std::string_view what) const {
  reject("{}:{}: the {} ({}) is empty\nFill it in, or remove this row.", file_, row.line, what,
         column.name.empty() ? fmt::format("column {}", column.number) : quote(column.name));
}

}  // namespace lockstep
