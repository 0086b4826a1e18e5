#include "io/answers/answer_format.h"

#include <gmock/gmock.h>

#include "support/files.h"

namespace lockstep {
namespace {

Answer answer(std::string_view value, std::string_view kept = "null") {
  return {Json::parse(value), Json::parse(kept)};
}

/// The answers come one at a time, so that the later ones have no say in the header.
std::string written(const std::unique_ptr<AnswerFormat>& format, const std::vector<Answer>& answers) {
  std::string bytes;
  for (const Answer& each : answers) bytes += format->append({&each, 1});
  return bytes;
}

TEST(JsonLinesFormat, PutsKeptCellsFirstAndLosesNone) {
  const std::string kept = R"({"id": 1234567.891, "label": "old", "input_label": 1, "error": "x"})";
  EXPECT_EQ(written(json_lines_format({{"error", ""}}), {answer(R"({"label": "new"})", kept)}),
            R"({"id": 1234567.891, "input_input_label": "old", "input_label": 1, "input_error": "x", "label": "new"})"
            "\n");
}

TEST(TableFormat, GivesAColumnToEachScore) {
  EXPECT_EQ(
      written(table_format(',', {}),
              {answer(R"({"label": "a", "scores": {"a": 0.75, "b": 0.25}})", R"({"id": "007", "label": "x, \"y\""})"),
               answer(R"({"label": "b", "scores": {"b": 1.0, "a": 0.0}})", R"({"id": null, "label": "two\nlines"})")}),
      "id,input_label,label,scores.a,scores.b\n007,\"x, \"\"y\"\"\",a,0.75,0.25\n,\"two\nlines\",b,0.0,1.0\n");
}

TEST(TableFormat, JoinsLabelsAndSpreadsVectors) {
  EXPECT_EQ(written(table_format('\t', {}), {answer(R"({"labels": [], "embedding": [1.5, -2.5]})"),
                                             answer(R"({"labels": ["a", "b"], "embedding": [0.5, -1e-09]})"),
                                             answer(R"({"labels": ["a,b"]})")}),
            "labels\tembedding.0\tembedding.1\n\t1.5\t-2.5\na,b\t0.5\t-1e-09\n\"[\"\"a,b\"\"]\"\t\t\n");
}

TEST(TableFormat, GivesARowToEachEntityAndOneToATextWithNone) {
  const Json example = Json::parse(R"({"entities": [{"text": "", "type": ""}]})");
  EXPECT_EQ(written(table_format(',', example),
                    {answer(R"({"entities": []})", R"({"row": "a"})"),
                     answer(R"({"entities": [{"text": "Ada", "type": "PER"}, {"text": "Rome", "type": "LOC"}]})",
                            R"({"row": "b"})")}),
            "row,input_row,entities.text,entities.type\n1,a,,\n2,b,Ada,PER\n2,b,Rome,LOC\n");
}

TEST(TableFormat, NumbersListsWithinAList) {
  EXPECT_EQ(
      written(table_format(',', {}), {answer(R"({"masks": [[{"token": "a"}, {"token": "b"}], [{"token": "c"}]]})")}),
      "row,masks,masks.token\n1,1,a\n1,1,b\n1,2,c\n");
}

TEST(TableFormat, WritesAFormulaAsTextAndANegativeNumberAsItIs) {
  EXPECT_EQ(
      written(table_format(',', {}), {answer(R"({"label": "@SUM(A1) ", "value": -1.5})",
                                             R"({"=a": "=1+1", "b": "-7", "c": " +1", "d": "-2+3", "e": "a - b"})")}),
      "'=a,b,c,d,e,label,value\n'=1+1,-7,' +1,'-2+3,a - b,'@SUM(A1) ,-1.5\n");
}

TEST(TableFormat, RefusesAKeyThatComesAfterTheHeader) {
  EXPECT_THAT(test::input_error([] { written(table_format(',', {}), {answer(R"({"a": 1})"), answer(R"({"b": 1})")}); }),
              testing::HasSubstr("answer 2 has \"b\""));
}

TEST(NpyFormat, WritesWhatNumPyDoes) {
  using namespace std::string_literals;
  const auto format = npy_format({{"embedding", {0, 0}}});
  std::string bytes = written(format, {answer(R"({"error": "unknown"})"), answer(R"({"embedding": [1.0, -2.0]})")});
  bytes.replace(0, 128, format->final_header().value());
  // np.save(file, np.array([[np.nan, np.nan], [1, -2]], np.float32))
  EXPECT_EQ(bytes, "\x93NUMPY\x01\x00v\x00{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }"s +
                       std::string(58, ' ') + "\n\x00\x00\xc0\x7f\x00\x00\xc0\x7f\x00\x00\x80?\x00\x00\x00\xc0"s);
}

}  // namespace
}  // namespace lockstep
