// The files are those of tests/data/record_tabular.py, which has the values that were written.
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>

#include "io/line_reader.h"
#include "support/files.h"
#include "support/workbook.h"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;

const std::vector<std::string> kTickets = {"id,text,value,when", "1,\"a & \"\"b\"\",\nthen <c>\",0.3,2024-02-29",
                                           "12345678901, 中文 é 😀,-2,2024-02-01 13:05:00", "", ",007,,"};

std::string recorded(const std::string& name) { return read_file(test::test_data("tabular/" + name)); }

std::vector<std::string> rows_of(std::string_view bytes, const std::optional<std::string>& sheet = {}) {
  const test::Scratch scratch;
  LineReader reader(scratch.write("it's [a] *.file", bytes), Detect::from_start, {.sheet = sheet});
  std::vector<std::string> rows;
  while (const auto row = reader.next()) {
    rows.emplace_back(*row);
    EXPECT_EQ(reader.line_number(), std::ssize(rows));
  }
  EXPECT_EQ(reader.next(), std::nullopt);
  return rows;
}

std::string rows_error(std::string_view bytes, const std::optional<std::string>& sheet = {}) {
  return test::input_error([&] { rows_of(bytes, sheet); });
}

std::string repeated(std::string_view text, size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(Workbook, GivesALineOfCsvForEachRow) {
  EXPECT_EQ(rows_of(recorded("openpyxl.xlsx"), "Tickets"), kTickets);
  std::vector<std::string> with_times = kTickets;
  with_times[1] += " 00:00:00";
  EXPECT_EQ(rows_of(recorded("xlwt.xls")), with_times);
}

TEST(Workbook, ReadsCellsAsExcelShowsThemFromTheOnlyVisibleSheetWithData) {
  std::vector<std::string> expected = kTickets;
  expected.insert(expected.end(), {"00042,some bold text,1.5,09:30:00", "id,\"one\ntwo _x0041_\",TRUE,#DIV/0!"});
  EXPECT_THAT(rows_of(recorded("xlsxwriter.xlsx")), ElementsAreArray(expected));
  EXPECT_THAT(rows_of(recorded("xlsxwriter.xlsx"), "Lists"), ElementsAre("choices"));
}

TEST(Workbook, KeepsTextThatWasSavedAsAFormula) {
  EXPECT_THAT(rows_of(recorded("openpyxl.xlsx"), "Notes"), ElementsAre("", "=2 cats"));
}

TEST(Workbook, PlacesCellsThatHaveNoReferences) {
  EXPECT_THAT(rows_of(test::workbook(R"(<x:row><x:c><x:v>1</x:v></x:c><x:c r="C1" t="s"><x:v>0</x:v></x:c></x:row>
                                        <x:row><x:c/><x:c><x:v>9007199254740993</x:v></x:c></x:row>)",
                                     "<si><t>東京</t><rPh><t>トウキョウ</t></rPh></si>")),
              ElementsAre("1,,東京", ",9007199254740993,"));
}

TEST(Workbook, AsksWhichSheetIsMeant) {
  const auto lists_them = AllOf(HasSubstr("\"Notes\", \"Tickets\""), HasSubstr("--sheet"));
  EXPECT_THAT(rows_error(recorded("openpyxl.xlsx")), lists_them);
  EXPECT_THAT(rows_error(recorded("openpyxl.xlsx"), "Ticket"), lists_them);
  EXPECT_THAT(rows_error(test::workbook("")), HasSubstr("is empty"));
}

TEST(Workbook, RefusesDamage) {
  const std::string whole = recorded("xlsxwriter.xlsx");
  EXPECT_THAT(rows_error(whole.substr(0, whole.size() / 2)), HasSubstr("damaged"));
  std::string flipped = whole;
  flipped[whole.find("xl/sharedStrings.xml") + 60] ^= 1;
  EXPECT_THAT(rows_error(flipped), HasSubstr("damaged"));
  EXPECT_THAT(rows_error(recorded("xlwt.xls").substr(0, 2000)), HasSubstr("damaged"));
  EXPECT_THAT(rows_error(test::workbook(R"(<row><c t="s"><v>5</v></c></row>)")), HasSubstr("damaged"));
  EXPECT_THAT(rows_error(test::workbook(R"(<row r="9999999999"/>)")), HasSubstr("damaged"));
  EXPECT_THAT(rows_error(test::zipped({{"content.xml", "<a/>"}})), HasSubstr("no Excel workbook"));
}

TEST(Workbook, RefusesOneThatUnpacksBeyondTheLimits) {
  EXPECT_THAT(rows_error(test::workbook(std::string(48 << 20, ' '))), HasSubstr("the limit for a workbook"));
  const std::string wide = R"(<row><c r="A1"><v>1</v></c><c r="XFD1"><v>1</v></c></row>)";
  EXPECT_THAT(rows_error(test::workbook(wide + repeated("<row><c><v>1</v></c></row>", 33'000))),
              HasSubstr("larger than the limit"));
}

TEST(Parquet, GivesALineOfJsonForEachRow) {
  EXPECT_THAT(rows_of(recorded("snappy.parquet")),
              ElementsAre(R"({"text":"a \"NaN\"\nline","label":1,"tags":[0,1],"score":0.5,"answer":{"start":3}})",
                          R"({"text":"中文","label":0,"tags":[],"score":null,"answer":null})",
                          R"({"text":null,"label":-1,"tags":null,"score":null,"answer":{"start":0}})"));
}

TEST(Parquet, ReadsBytesAsTextWhereTheyAreText) {
  EXPECT_THAT(rows_of(recorded("bytes.parquet")), ElementsAre(R"({"raw \"text\"":"é"})", R"({"raw \"text\"":null})"));
}

TEST(Parquet, NamesClassesAsHuggingFaceDoesInEveryRowGroup) {
  EXPECT_THAT(rows_of(recorded("datasets.parquet")),
              ElementsAre(HasSubstr(R"("label":"pos","tags":["O","B-PER"],"score":0.5,"answer":{"start":3})"),
                          HasSubstr(R"("label":"neg","tags":[])"), HasSubstr(R"("label":-1,"tags":null)")));
}

TEST(Parquet, RefusesDamage) {
  const std::string whole = recorded("snappy.parquet");
  EXPECT_THAT(rows_error(whole.substr(0, whole.size() - 10)), HasSubstr("*.file: this Parquet file is damaged"));
  EXPECT_THAT(rows_error(std::string(whole).replace(6, 60, 60, '\xFF')), HasSubstr("damaged"));
}

TEST(Parquet, RefusesOneThatUnpacksBeyondTheLimit) {
  EXPECT_THAT(rows_error(recorded("repeats.parquet")), HasSubstr("the limit for a Parquet file"));
}

TEST(Parquet, ComesThroughAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reading(ends[0]);
  write_all(Descriptor(ends[1]), recorded("snappy.parquet"), "pipe");
  LineReader reader(fmt::format("/dev/fd/{}", reading.get()), Detect::from_start);
  EXPECT_THAT(std::string(reader.next().value()), HasSubstr(R"("label":1)"));
}

}  // namespace
}  // namespace lockstep
