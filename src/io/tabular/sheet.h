#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace lockstep {

/// Takes a cell's row and column, both from 0, and its text.
using CellSink = std::function<void(int64_t row, int64_t column, std::string text)>;

/// A sheet of a workbook, not yet read.
struct Sheet {
  std::string name;
  bool hidden = false;
  std::function<void(const CellSink&)> read;
};

/// These throw an InputError that starts with `name`.
std::vector<Sheet> xlsx_sheets(const std::filesystem::path& path, const std::string& name);
/// FreeXL, which reads these, gives nothing for a cell that holds a formula.
std::vector<Sheet> xls_sheets(const std::filesystem::path& path, const std::string& name);

/// As Excel shows a number in a wide column: 1 rather than 1.0, and 0.3 rather than 0.30000000000000004.
std::string shown_number(double value);

}  // namespace lockstep
