// FreeXL reads .xlsx too, but drops in silence the inline strings that openpyxl writes, the text that a formula gives,
// and all of a cell's text but its last run in one font.
#include <utf8proc.h>

#include <array>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/numbers.h"
#include "io/tabular/number_format.h"
#include "io/tabular/sheet.h"
#include "io/tabular/xml_archive.h"

namespace lockstep {
namespace {

constexpr int64_t kMostSheetRows = 1 << 20;  // Excel's own limits.
constexpr int64_t kMostSheetColumns = 1 << 14;

/// What XML can't hold is written as `_x000D_`.
std::string unescape_xlsx(std::string_view text) {
  std::string plain;
  for (size_t at = 0; (at = text.find("_x")) != std::string_view::npos && at + 7 <= text.size();) {
    uint16_t code = 0;
    const bool escape =
        text[at + 6] == '_' && std::from_chars(&text[at + 2], &text[at + 6], code, 16).ptr == &text[at + 6];
    plain += text.substr(0, escape ? at : at + 2);
    text.remove_prefix(at + (escape ? 7 : 2));
    std::array<utf8proc_uint8_t, 4> bytes{};
    // A line break is LF alone, as it is in a CSV file's cell once read.
    if (escape && (code != '\r' || !text.starts_with('\n')))
      plain.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
  }
  return plain += text;
}

/// Plain, or in runs of different fonts. The readings that Japanese Excel keeps beside it are left out.
std::string string_item(pugi::xml_node item) {
  std::string text = xml_child(item, "t").text().get();
  for (const pugi::xml_node run : xml_children(item, "r")) text += xml_child(run, "t").text().get();
  return unescape_xlsx(text);
}

/// From 0, of a reference such as "AB12".
int64_t column_of(std::string_view reference) {
  int64_t column = 0;
  for (const char letter : reference.substr(0, 4)) {
    if (letter >= 'A' && letter <= 'Z') column = (column * 26) + (letter - 'A' + 1);
  }
  return column - 1;
}

class XlsxBook {
 public:
  XlsxBook(const std::filesystem::path& path, const std::string& name) : archive_(path, name) {
    if (!archive_.has("xl/workbook.xml")) {
      reject(
          "{}: this is a zip archive, but no Excel workbook (.xlsx)\n"
          "Unpack it. If it is another kind of spreadsheet, such as .ods or .xlsb, save it as .xlsx or CSV.",
          name);
    }
    workbook_ = archive_.read("xl/workbook.xml");
    const pugi::xml_document links = archive_.read("xl/_rels/workbook.xml.rels");
    for (const pugi::xml_node link : xml_children(links.document_element(), "Relationship")) {
      const std::string target(xml_attribute(link, "Target"));
      const std::string part = target.starts_with('/') ? target.substr(1) : "xl/" + target;
      parts_[std::string(xml_attribute(link, "Id"))] = part;
      if (xml_attribute(link, "Type").ends_with("/sharedStrings")) read_strings(part);
      if (xml_attribute(link, "Type").ends_with("/styles")) read_formats(part);
    }
  }

  std::vector<pugi::xml_node> sheets() const {
    return xml_children(xml_child(workbook_.document_element(), "sheets"), "sheet");
  }

  void read_sheet(pugi::xml_node sheet, const CellSink& sink) {
    const pugi::xml_document part = archive_.read(parts_[std::string(xml_attribute(sheet, "id"))]);
    int64_t row = 0;
    for (const pugi::xml_node cells : xml_children(xml_child(part.document_element(), "sheetData"), "row")) {
      // A row or a cell that does not say where it is follows the one before.
      row = parse_integer(xml_attribute(cells, "r")).value_or(row + 1);
      if (row < 1 || row > kMostSheetRows) archive_.reject_damaged(fmt::format("it has a row {}", row));
      int64_t column = -1;
      for (const pugi::xml_node cell : xml_children(cells, "c")) {
        const std::string_view reference = xml_attribute(cell, "r");
        column = reference.empty() ? column + 1 : column_of(reference);
        if (column < 0 || column >= kMostSheetColumns) archive_.reject_damaged("it has a cell " + quote(reference));
        sink(row - 1, column, text_of(cell));
      }
    }
  }

 private:
  void read_strings(const std::string& part) {
    const pugi::xml_document strings = archive_.read(part);
    for (const pugi::xml_node item : xml_children(strings.document_element(), "si"))
      strings_.push_back(string_item(item));
  }

  void read_formats(const std::string& part) {
    const bool from_1904 = xml_child(workbook_.document_element(), "workbookPr").attribute("date1904").as_bool();
    const pugi::xml_document styles = archive_.read(part);
    std::map<int, NumberFormat> custom;
    for (const pugi::xml_node format : xml_children(xml_child(styles.document_element(), "numFmts"), "numFmt")) {
      const int id = format.attribute("numFmtId").as_int();
      custom[id] = NumberFormat(id, xml_attribute(format, "formatCode"), from_1904);
    }
    for (const pugi::xml_node style : xml_children(xml_child(styles.document_element(), "cellXfs"), "xf")) {
      const int id = style.attribute("numFmtId").as_int();
      formats_.push_back(custom.contains(id) ? custom[id] : NumberFormat(id, "", from_1904));
    }
  }

  std::string text_of(pugi::xml_node cell) const {
    const std::string_view type = xml_attribute(cell, "t");
    const std::string_view value = xml_child(cell, "v").text().get();
    if (type == "inlineStr") return string_item(xml_child(cell, "is"));
    if (type == "str") return unescape_xlsx(value);
    if (value.empty()) {
      // pandas writes any text that starts with "=" as a formula, which then has no result.
      const std::string formula = xml_child(cell, "f").text().get();
      return formula.empty() ? "" : "=" + formula;
    }
    if (type == "s") {
      const auto index = static_cast<size_t>(parse_integer(value).value_or(-1));
      if (index >= strings_.size()) archive_.reject_damaged(fmt::format("it lacks its text {}", quote(value)));
      return strings_[index];
    }
    if (type == "b") return value == "0" || value == "false" ? "FALSE" : "TRUE";
    const std::optional<double> number = parse_number(value);
    if (!number || (value.size() > 15 && parse_integer(value))) return std::string(value);  // #N/A, or a long id.
    const size_t style = cell.attribute("s").as_uint();
    return (style < formats_.size() ? formats_[style] : NumberFormat()).show(*number);
  }

  XmlArchive archive_;
  pugi::xml_document workbook_;
  std::map<std::string, std::string> parts_;  ///< By the id that the workbook knows them by.
  std::vector<std::string> strings_;
  std::vector<NumberFormat> formats_;  ///< By style.
};

}  // namespace

std::vector<Sheet> xlsx_sheets(const std::filesystem::path& path, const std::string& name) {
  const auto book = std::make_shared<XlsxBook>(path, name);
  std::vector<Sheet> sheets;
  for (const pugi::xml_node sheet : book->sheets()) {
    const std::string_view state = xml_attribute(sheet, "state");
    sheets.push_back({.name = unescape_xlsx(xml_attribute(sheet, "name")),
                      .hidden = state == "hidden" || state == "veryHidden",
                      .read = [book, sheet](const CellSink& sink) { book->read_sheet(sheet, sink); }});
  }
  return sheets;
}

}  // namespace lockstep
