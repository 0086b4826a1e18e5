#include <freexl.h>

#include <memory>

#include "base/error.h"
#include "io/tabular/sheet.h"

namespace lockstep {
namespace {

std::string xls_text(const FreeXL_CellValue& cell) {
  if (cell.type == FREEXL_CELL_INT) return std::to_string(cell.value.int_value);
  if (cell.type == FREEXL_CELL_DOUBLE) return shown_number(cell.value.double_value);
  return cell.type == FREEXL_CELL_NULL || cell.value.text_value == nullptr ? "" : cell.value.text_value;
}

}  // namespace

std::vector<Sheet> xls_sheets(const std::filesystem::path& path, const std::string& name) {
  const auto check = [name](int status) {
    if (status == FREEXL_OK) return;
    reject(
        "{}: this is no Excel workbook (.xls) that can be read: it is damaged, has a password, or is another Office "
        "file\n"
        "Save it as .xlsx or CSV, with no password.",
        name);
  };
  const void* opened = nullptr;
  const int status = freexl_open(path.c_str(), &opened);
  const std::shared_ptr<const void> book(opened, freexl_close);
  check(status);
  unsigned password = 0;
  check(freexl_get_info(opened, FREEXL_BIFF_PASSWORD, &password));
  check(password == FREEXL_BIFF_OBFUSCATED ? FREEXL_CRAFTED_FILE : FREEXL_OK);
  unsigned count = 0;
  check(freexl_get_worksheets_count(opened, &count));

  std::vector<Sheet> sheets;
  for (unsigned index = 0; index < count; ++index) {
    const char* title = nullptr;
    check(freexl_get_worksheet_name(opened, index, &title));
    const auto read = [book, index, check](const CellSink& sink) {
      unsigned rows = 0;
      unsigned short columns = 0;
      check(freexl_select_active_worksheet(book.get(), index));
      check(freexl_worksheet_dimensions(book.get(), &rows, &columns));
      for (unsigned row = 0; row < rows && columns > 0; ++row) {
        for (unsigned short column = 0; column < columns; ++column) {
          FreeXL_CellValue cell{};
          check(freexl_get_cell_value(book.get(), row, column, &cell));
          sink(row, column, xls_text(cell));
        }
      }
    };
    sheets.push_back({.name = title != nullptr ? title : "", .read = read});
  }
  return sheets;
}

}  // namespace lockstep
