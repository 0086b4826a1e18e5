#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "io/csv.h"
#include "io/tabular/sheet.h"
#include "io/tabular/tabular_file.h"

namespace lockstep {
namespace {

constexpr int64_t kMostSheetBytes = int64_t{512} << 20;  ///< As CSV.

class SheetLines final : public TabularFile {
 public:
  SheetLines(const Sheet& sheet, const std::string& file, std::string description)
      : description_(std::move(description)) {
    int64_t bytes = 0;
    sheet.read([&](int64_t row, int64_t column, std::string text) {
      if (text.empty()) return;
      first_column_ = cells_.empty() ? column : std::min(first_column_, column);
      last_column_ = std::max(last_column_, column);
      row_count_ = std::max(row_count_, row + 1);
      bytes += std::ssize(text);
      cells_.push_back({row, column, std::move(text)});
      const int64_t commas = std::min(row_count_, std::ssize(cells_)) * (last_column_ - first_column_);
      if (bytes + commas <= kMostSheetBytes) return;
      reject("{}: the sheet {} is larger than the limit of {} MiB of text\nSave it as CSV.", file, quote(sheet.name),
             kMostSheetBytes >> 20);
    });
    std::ranges::stable_sort(cells_, {}, [](const Cell& cell) { return std::tie(cell.row, cell.column); });
  }

  std::optional<std::string_view> next() override {
    if (row_ == row_count_) return std::nullopt;
    line_.clear();
    int64_t column = first_column_;
    for (; taken_ < cells_.size() && cells_[taken_].row == row_; ++taken_) {
      const Cell& cell = cells_[taken_];
      line_.append(cell.column - std::exchange(column, cell.column), ',');
      line_ += csv_cell(cell.text, ',');
    }
    if (!line_.empty()) line_.append(last_column_ - column, ',');
    ++row_;
    return line_;
  }

  int64_t row_count() const override { return row_count_; }
  bool is_sheet() const override { return true; }
  std::string description() const override { return description_; }

 private:
  struct Cell {
    int64_t row;
    int64_t column;
    std::string text;
  };

  std::string description_;
  std::vector<Cell> cells_;
  int64_t first_column_ = 0;
  int64_t last_column_ = 0;
  int64_t row_count_ = 0;
  int64_t row_ = 0;
  size_t taken_ = 0;
  std::string line_;
};

}  // namespace

std::string shown_number(double value) {
  const bool whole = value == std::trunc(value) && std::abs(value) < 1e18;
  return whole ? std::to_string(static_cast<int64_t>(value)) : fmt::format("{:.15g}", value);
}

std::unique_ptr<TabularFile> open_workbook(const Descriptor& file, const std::string& name,
                                           const std::optional<std::string>& sheet) {
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  const bool xlsx = MappedFile(path).bytes().starts_with("PK");
  const std::vector<Sheet> sheets = xlsx ? xlsx_sheets(path, name) : xls_sheets(path, name);
  const auto open = [&](const Sheet& chosen) {
    return std::make_unique<SheetLines>(
        chosen, name, fmt::format("Excel sheet {}{}", quote(chosen.name), xlsx ? "" : ", any formula read as empty"));
  };

  std::vector<std::string> names;
  if (sheet) {
    if (const auto named = std::ranges::find(sheets, *sheet, &Sheet::name); named != sheets.end()) return open(*named);
    for (const Sheet& other : sheets) names.push_back(quote(other.name));
    reject("{}: there is no sheet {}\nGive --sheet one of: {}.", name, quote(*sheet), list_names(names, 30));
  }
  std::unique_ptr<TabularFile> only;
  for (const Sheet& candidate : sheets) {
    if (candidate.hidden) continue;
    auto lines = open(candidate);
    if (lines->row_count() == 0) continue;
    names.push_back(quote(candidate.name));
    only = std::move(lines);
  }
  if (names.empty()) reject("{}: the workbook is empty\nExpected one example a row.", name);
  if (names.size() > 1) {
    reject("{}: {} sheets hold data: {}\nChoose one with --sheet.", name, names.size(), list_names(names, 30));
  }
  return only;
}

}  // namespace lockstep
