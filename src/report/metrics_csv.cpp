#include "report/metrics_csv.h"

namespace lockstep {
namespace {

/// A spreadsheet may split at semicolons or tabs, and then ignores our quotes. So a formula's first character is
/// disarmed wherever a cell could start, and not only where ours does.
std::string csv_text(std::string_view text) {
  constexpr std::string_view kFormulaStarts = "=+-@";
  constexpr std::string_view kCellEnds = ",;\t\r\n\" ";
  std::string cell;
  for (const char letter : text) {
    const bool starts_cell = cell.empty() || kCellEnds.find(cell.back()) != std::string_view::npos;
    if (starts_cell && kFormulaStarts.find(letter) != std::string_view::npos) cell += '\'';
    cell.append(letter == '"' ? 2 : 1, letter);
  }
  return cell.find_first_of(kCellEnds) == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace

std::string csv_table(const History& history) {
  std::string table = "event,step";
  for (const std::string& column : history.columns()) table += ',' + csv_text(column);
  table += '\n';
  for (const History::Row& row : history.rows()) table += csv_row(row, history.columns().size());
  return table;
}

std::string csv_row(const History::Row& row, size_t columns) {
  std::string line = fmt::format("{},{}", csv_text(row.event), row.step);
  for (size_t column = 0; column < columns; ++column) {
    line += ',';
    if (const std::optional<double> value = row.at(column)) line += fmt::format("{}", *value);
  }
  return line + '\n';
}

}  // namespace lockstep
