#pragma once

#include <fmt/format.h>
// minizip's headers need this order.
// clang-format off
#include <minizip/mz.h>
#include <minizip/mz_strm.h>
#include <minizip/mz_zip.h>
#include <minizip/mz_zip_rw.h>
// clang-format on

#include <map>
#include <string>
#include <string_view>

#include "support/memory_file.h"

namespace lockstep::test {

/// The bytes of a zip archive of `members`, which are by name.
inline std::string zipped(const std::map<std::string, std::string>& members) {
  const MemoryFile file("");
  void* zip = mz_zip_writer_create();
  mz_zip_writer_open_file(zip, file.path().c_str(), 0, 0);
  for (auto [name, bytes] : members) {
    mz_zip_file entry{};
    entry.filename = name.c_str();
    entry.compression_method = MZ_COMPRESS_METHOD_DEFLATE;
    mz_zip_writer_add_buffer(zip, bytes.data(), static_cast<int32_t>(bytes.size()), &entry);
  }
  mz_zip_writer_delete(&zip);
  return read_file(file.path());
}

/// The bytes of an .xlsx file with one sheet, from the XML of its rows, its shared strings and its styles.
inline std::string workbook(std::string_view rows, std::string_view strings = "", std::string_view styles = "") {
  return zipped({{"xl/workbook.xml", R"(<workbook><sheets><sheet name="One" r:id="a"/></sheets></workbook>)"},
                 {"xl/_rels/workbook.xml.rels", R"(<Relationships><Relationship Id="a" Target="/xl/one.xml"/>
                    <Relationship Id="b" Type="/sharedStrings" Target="strings.xml"/>
                    <Relationship Id="c" Type="/styles" Target="styles.xml"/></Relationships>)"},
                 {"xl/one.xml", fmt::format("<x:worksheet><x:sheetData>{}</x:sheetData></x:worksheet>", rows)},
                 {"xl/strings.xml", fmt::format("<sst>{}</sst>", strings)},
                 {"xl/styles.xml", fmt::format("<styleSheet>{}</styleSheet>", styles)}});
}

}  // namespace lockstep::test
