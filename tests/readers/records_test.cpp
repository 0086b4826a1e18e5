#include "data/table/records.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <map>

#include "base/error.h"
#include "base/random.h"
#include "data/column_names.h"
#include "io/files.h"
#include "readers/records_support.h"

namespace lockstep::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Records, OrdinaryFormsOfATableGiveTheSameRows) {
  for (const char* bytes : {
           "text,label\n\"good, fun\",1\nbad film,0\n",
           "text\tlabel\ngood, fun\t1\nbad film\t0",
           "good, fun\t1\nbad film\t0\n",
           "text;label\r\ngood, fun;1\r\nbad film;0\r\n",
           "My reviews\t\n\t\ngood, fun\t1\nbad film\t0\n",
           "good, fun;1\nbad film;0\n",
           "sep=;\ntext;label\ngood, fun;1\nbad film;0\n",
           " Label , TEXT \n1 , \"good, fun\"\n0,bad film\n",
           "Sentiment\n\nExported on Monday, by me\ntext,label\n\"good, fun\",1\n,\n \nbad film,0\n,,,\n",
           "My reviews,,,\nKritik,Note,,\n\"good, fun\",1,,\nbad film,0,,\n",
           "text,label\n\"good, fun\",1,\nbad film,0\n",
           ",text,label\n0,\"good, fun\",1\n1,bad film,0\n",
           ",0,1\n0,\"good, fun\",1\n1,bad film,0\n",
           "\"text\"\t\"label\"\n\"good, fun\"\t\"1\"\n\"bad film\"\t\"0\"\n",
           "标签\t文本\n1\tgood, fun\n0\tbad film\n",
           "{\"text\": \"good, fun\", \"label\": 1}\n\n{\"Label\": \" 0\", \"text\": \"bad film\", \"id\": 7}\n",
           R"([{"text": "good, fun", "label": 1}, {"text": "bad film", "label": 0}])",
           "[\n {\n  \"text\": \"good, fun\",\n  \"label\": 1\n },\n {\"text\": \"bad film\",\n\"label\": 0}\n]\n",
       }) {
    SCOPED_TRACE(bytes);
    EXPECT_NO_THROW(EXPECT_THAT(labelled(bytes), ElementsAre("good, fun=1", "bad film=0")));
  }
}

TEST(Records, DescribesWhatItPassedOver) {
  const RecordFile file = file_of("Reviews\ntext;label\n;\na b;1\n");
  EXPECT_EQ(file.layout.description,
            "table (UTF-8), semicolon-separated, header; text: \"text\", label: \"label\"; passed over 1 title row; "
            "passed over 1 empty row");
  EXPECT_EQ(file.records.front().line, 4);
}

TEST(Records, AQuoteInTsvIsTextUnlessASpreadsheetWroteTheFile) {
  EXPECT_THAT(labelled("\"a \"\"b\"\"\nc\"\t1\nd e\t0\n"), ElementsAre("a \"b\"\nc=1", "d e=0"));
  EXPECT_THAT(labelled("\"a b\"\t1\n\"c\" d\t0\n"), ElementsAre("\"a b\"=1", "\"c\" d=0"));
  EXPECT_THAT(labelled("\"a b\t1\nc d\"\t0\n"), ElementsAre("\"a b=1", "c d\"=0"));
}

TEST(Records, ABadlyQuotedCellLateInAStreamIsText) {
  std::string bytes = "text\tlabel\n";
  while (bytes.size() < size_t{2} << 20) bytes += "\"" + std::string(500, 'a') + " b\"\t1\n";
  const Lines lines = texts(bytes + "\"c d\t0\n\"e f\"\t1\n");
  EXPECT_THAT(Lines(lines.end() - 2, lines.end()), ElementsAre("\"c d", "e f"));
}

TEST(Records, ValuesDecideWhereNamesDoNot) {
  EXPECT_THAT(
      labelled("a1\tx\tpos\tone two\tsix ten\na2\tx\tneg\tthree four\tsix nine\n"
               "a3\tx\tpos\tfive six\tten two\na4\tx\tneg\tseven eight\tone six\n"),
      ElementsAre("one two|six ten=pos", "three four|six nine=neg", "five six|ten two=pos", "seven eight|one six=neg"));
  EXPECT_THAT(labelled("who is it\tquestion\nit is me\tother\nwhy is it\tquestion\n"), testing::SizeIs(3));
  EXPECT_THAT(labelled("so good\tpos\nso bad\tneg\nso good\tpos\nso bad\tneg\n"),
              ElementsAre("so good=pos", "so bad=neg", "so good=pos", "so bad=neg"));
}

TEST(Records, ASpoiltNumberInTheFirstRowMakesNoHeader) {
  EXPECT_THAT(labelled("one two three four\tNaN\nb c\t1\nd e\t0\n", {.label_column = "2"}), testing::SizeIs(3));
  EXPECT_THAT(labelled("What did you think?\tStars given\nb c\t1\nd e\t0\n"), testing::SizeIs(2));
}

TEST(Records, KnownNamesOrderAPair) {
  EXPECT_THAT(labelled("hypothesis,premise,gold_label\nh,p,yes\n"), ElementsAre("p|h=yes"));
  EXPECT_THAT(labelled(R"({"text_pair": "b", "text": "a", "label": true})"), ElementsAre("a|b=true"));
  EXPECT_THAT(labelled("question,sentence,target\nq,s,1\n"), ElementsAre("q|s=1"));
}

TEST(Records, FindsSourceAndTarget) {
  EXPECT_THAT(translated("target,source\nt,s\n"), ElementsAre("s>t"));
  EXPECT_THAT(translated("title,abstract\nt,s\n"), ElementsAre("s>t"));
  EXPECT_THAT(translated("one two\tuno dos\nthree four\ttres\n"), ElementsAre("one two>uno dos", "three four>tres"));
}

TEST(Records, FlagsWin) {
  EXPECT_THAT(labelled("text,label,\na,1,\nb,0,check\nc,1,\n", {.text_column = "text"}),
              ElementsAre("a=1", "b=0", "c=1"));
  EXPECT_THAT(labelled("text|b|label|c\nt|u|1|2\n", {.text_column = "B", .label_column = "4", .delimiter = "|"}),
              ElementsAre("u=2"));
  EXPECT_THAT(labelled("text,label\na,b\n", {.text_column = "1", .label_column = "2", .header = false}),
              ElementsAre("text=label", "a=b"));
  EXPECT_THAT(error_of("text,label\na,1\n", {.text_column = "body"}),
              AllOf(HasSubstr("--text-column"), HasSubstr("\"label\"")));
  EXPECT_THAT(error_of("text,label\na,1\n", {.text_column = "1", .label_column = "1"}), HasSubstr("twice"));
  EXPECT_THAT(error_of("text,label\na,1\n", {.input_format = "conll"}), HasSubstr("--input-format"));
  EXPECT_THAT(error_of("text,label\na,1\n", {.delimiter = "ab"}), HasSubstr("--delimiter"));
}

TEST(Records, NamesTheFlagWhereTwoReadingsRemain) {
  EXPECT_THAT(error_of("text,category,score\na b,x,1\n"), HasSubstr("--label-column"));
  EXPECT_THAT(error_of("text,label,label\na b,x,1\n"), HasSubstr("--label-column"));
  EXPECT_THAT(error_of("text,text,label\na b,c d,1\n"), HasSubstr("--text-column"));
  EXPECT_THAT(error_of("a b\tc d\te f\t1\ng h\ti j\tk l\t0\n"), HasSubstr("--text-column"));
  EXPECT_THAT(error_of("a b,x;p\nc d,y;q\n"), HasSubstr("--delimiter"));
  EXPECT_THAT(error_of("Kritik,Urteil,,\na b,gut\nc d,mies\ne f,gut\ng h,mies\n"), HasSubstr("--header"));
  EXPECT_THAT(error_of("text\tlabel\na b\t1\nc d\t1,2\n"), HasSubstr("--multi-label"));
}

TEST(Records, NamesTheLineOfABadRow) {
  EXPECT_THAT(error_of("text,label\na b,1\nc, d,0\n"), HasSubstr(":3: the row that starts \"c\" has 3 cells"));
  EXPECT_THAT(error_of("text,label,\na b,1,\nc, d,0\ne f,0,\n"), HasSubstr(":3:"));
  EXPECT_THAT(error_of("text\tlabel\na b\t1\nc d\n"), HasSubstr(":3:"));
  EXPECT_THAT(error_of("a b\nc d\t1\ne f\t0\n"), HasSubstr(":1:"));
  EXPECT_THAT(error_of("text,label\n\"a\nb\",1\nc d,\n"), HasSubstr(":4: the label (\"label\") is empty"));
  EXPECT_THAT(error_of("text,label\na b,1\n ,0\n"), HasSubstr(":3: the text"));
  EXPECT_THAT(error_of("text,label\n\"a b,1\nc d,0\n"), HasSubstr(":2: a cell starts with a quote"));
  EXPECT_THAT(error_of("text,label\na b,1\ntext,label\n"), HasSubstr(":3: this row repeats the header"));
  EXPECT_THAT(error_of("{\"text\": \"a\", \"label\": 1}\n{\"text\": \"b\"}\n"), HasSubstr(":2: the key \"label\""));
  EXPECT_THAT(error_of("{\"text\": \"a\", \"label\": 1}\n{\"text\": \"b\",\n"), HasSubstr(":2: not valid JSON"));
  EXPECT_THAT(error_of(R"({"text": ["a"], "label": 1})"), HasSubstr(":1: \"text\" holds"));
  EXPECT_THAT(error_of(R"({"text": "a", "label": null})"), HasSubstr(":1: \"label\" holds"));
  EXPECT_THAT(error_of(R"([{"text": "a", "label": 1},)"), HasSubstr("not closed"));
}

TEST(Records, RefusesAFileWithNoExamples) {
  EXPECT_THAT(error_of(" \n\n"), HasSubstr("empty"));
  EXPECT_THAT(error_of(",,\n,,\n"), HasSubstr("/dev/fd/"));
  EXPECT_THAT(error_of("text,label\n"), HasSubstr("no rows"));
  EXPECT_THAT(error_of("just a text\nand another\n"), HasSubstr("one column"));
  EXPECT_THAT(input_error([] { texts(""); }), HasSubstr("empty"));
}

TEST(Records, DecimalCommasBecomePoints) {
  EXPECT_THAT(labelled("a b;3,5\nc d;4\n"), ElementsAre("a b=3.5", "c d=4"));
  EXPECT_THAT(labelled("a b;3,5\nc d;0,25\n"), ElementsAre("a b=3.5", "c d=0.25"));
  EXPECT_THAT(labelled(R"({"text": "a", "score": 0.1})"), ElementsAre("a=0.1"));
}

TEST(Records, ReadsSeveralLabels) {
  for (const char* bytes : {"text\tlabel\na\t[\"x\", \"y\"]\nb\t[]\n", "text,label\na,\"['x', 'y', 'x']\"\nb,[]\n",
                            "{\"text\": \"a\", \"labels\": [\"x\", \"y\"]}\n{\"text\": \"b\", \"labels\": []}\n"}) {
    EXPECT_THAT(labelled(bytes), ElementsAre("a=x+y", "b"));
    EXPECT_TRUE(file_of(bytes).layout.several_labels);
  }
  EXPECT_THAT(labelled("text\tlabel\na\tx, y\nb\t\n", {.multi_label = true}), ElementsAre("a=x+y", "b"));
  EXPECT_FALSE(file_of("text\tlabel\na\t[deleted]\n").layout.several_labels);
}

TEST(Records, TheTrainingFileSettlesATinyValidationFile) {
  EXPECT_THAT(labelled("fine\tgood\n", {}, kUnnamed), ElementsAre("fine=good"));
  EXPECT_THAT(labelled("who is it\tquestion\n", {}, kUnnamed), ElementsAre("who is it=question"));
  EXPECT_THAT(labelled("1\tquite fine\n", {}, kUnnamed), ElementsAre("quite fine=1"));
  EXPECT_THAT(labelled("b,y,a\ntwo,no,one\n", {}, kPairs), ElementsAre("one|two=no"));
}

TEST(Records, PunctuationInPlainTextPartsNoColumns) {
  for (const Lines& lines : std::vector<Lines>{{"great film, loved it"},
                                               {"text"},
                                               {"Review, then submit", "Well, fine"},
                                               {"\"Hello\", he said", "\"Bye\", she said"},
                                               {"\"unclosed", "quote\""},
                                               {"it cost 1,000", "it cost 2,500"},
                                               {"很好,下次还来", "太差,不推荐"},
                                               {"yes, please", "no, please", "tea, please", "more, please"},
                                               {"one; two", "a stray\ttab", "three"},
                                               {"{braces} and [brackets]", "# not a comment"}}) {
    std::string bytes;
    for (const std::string& line : lines) bytes += line + "\n\n";
    if (lines.size() == 1) bytes.pop_back();
    for (const auto& trained : {std::optional<Columns>(), std::optional(kNamed), std::optional(kUnnamed)}) {
      EXPECT_EQ(texts(bytes, trained), lines);
    }
  }
}

TEST(Records, TextsToPredictMayComeAsATable) {
  for (const char* bytes :
       {"text,label\n\"a, b\",1\nc d,0\n", "text\n\"a, b\"\nc d\n", "text\na, b\nc d\n", "a, b\t1\nc d\t0\n",
        "\"a, b\",pos\nc d,neg\n", "id,text\n1,\"a, b\"\n2,c d\n", "17\ta, b\n18\tc d\n",
        "text,label\n\"a, b\",\nc d,\n", "{\"text\": \"a, b\"}\n{\"text\": \"c d\"}\n"}) {
    for (const auto& trained : {std::optional<Columns>(), std::optional(kNamed), std::optional(kUnnamed)}) {
      EXPECT_NO_THROW(EXPECT_THAT(texts(bytes, trained), ElementsAre("a, b", "c d")) << bytes) << bytes;
    }
  }
  EXPECT_THAT(texts("text,label\n,1\nb,0\n"), ElementsAre("", "b"));
  EXPECT_THAT(texts("text,label\na,1\n", {}, {.input_format = "text"}), ElementsAre("text,label", "a,1"));
}

TEST(Records, AModelOfPairsTakesOnlyPairs) {
  for (const char* bytes : {"x\ty\n", "1\tx\ty\n", "b,a\ny,x\n", R"({"text": "x", "text_pair": "y"})"}) {
    EXPECT_THAT(texts(bytes, kPairs), ElementsAre("x|y")) << bytes;
  }
  for (const char* bytes : {"great film, loved it\n", "text,label\na b,1\n", "a b\t1\n", R"({"text": "x"})"}) {
    EXPECT_THAT(input_error([&] { texts(bytes, kPairs); }), HasSubstr("pairs")) << bytes;
  }
  EXPECT_THAT(input_error([] { texts(R"({"text": "x", "text_pair": "y"})", kNamed); }), HasSubstr("single texts"));
}

TEST(Records, AStreamAnswersBeforeAPipeCloses) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  write_all(writing, "first, of two\n\n", "pipe");
  RecordStream stream(fmt::format("/dev/fd/{}", reading.get()), Shape::text, {});
  EXPECT_THAT(shown(stream.next(8)), ElementsAre("first, of two"));
  write_all(writing, "second\n", "pipe");
  EXPECT_THAT(shown(stream.next(8)), ElementsAre("second"));
  writing = Descriptor();
  EXPECT_THAT(stream.next(8), testing::IsEmpty());
}

std::string random_text(Random random) {
  const Lines pieces{"word", " ", ",", ";", "\"", "\t", "\n", "é", "中", "😀", "#", "\\", "7", "{", "'"};
  std::string text = pieces[random.below(pieces.size(), 0)] + "some text";
  for (uint64_t i = random.below(6, 1); i > 0; --i) text += pieces[random.below(pieces.size(), i + 1)];
  // In TSV, a tab before a line break can't be told from two rows with stray quotes.
  if (text.find('\n') != std::string::npos) std::erase(text, '\t');
  return text;
}

std::string replaced(std::string_view text, const std::map<char, std::string>& replacements) {
  std::string result;
  for (const char letter : text)
    result += replacements.contains(letter) ? replacements.at(letter) : std::string(1, letter);
  return result;
}

/// As Python's csv module writes a cell.
std::string csv_cell(const std::string& text, char delimiter) {
  if (text.find_first_of(std::string{delimiter, '"', '\n'}) == std::string::npos) return text;
  return '"' + replaced(text, {{'"', "\"\""}}) + '"';
}

TEST(Records, RandomRowsSurviveEveryFormat) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const Random random(seed);
    Lines expected;
    std::map<char, std::string> files;
    for (const char delimiter : {',', ';', '\t'})
      files[delimiter] = seed % 2 == 0 ? fmt::format("text{}label\n", delimiter) : "";
    for (uint64_t row = 0; row < 8 + random.below(20, 0); ++row) {
      const std::string text = random_text(random(row));
      expected.push_back(fmt::format("{}={}", text, row % 3));
      for (const char delimiter : {',', ';', '\t'}) {
        files[delimiter] += fmt::format("{}{}{}\n", csv_cell(text, delimiter), delimiter, row % 3);
      }
      files['{'] += fmt::format("{{\"text\": \"{}\", \"label\": {}}}\n",
                                replaced(text, {{'"', "\\\""}, {'\\', "\\\\"}, {'\n', "\\n"}, {'\t', "\\t"}}), row % 3);
    }
    for (const auto& [format, bytes] : files) {
      ASSERT_NO_THROW(ASSERT_EQ(labelled(seed % 3 == 0 ? replaced(bytes, {{'\n', "\r\n"}}) : bytes), expected) << bytes)
          << bytes;
    }
  }
}

TEST(Records, RandomBytesAreReadOrRefusedAsBadInput) {
  const Lines pieces{"text", "label", "a b", ",", ";", "\t", "\"",   "\n", "\n",  "\r",
                     "1",    "{",     "}",   "[", "]", ":",  "\xE9", " ",  "sep="};
  int refused = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    const Random random(seed);
    std::string bytes;
    for (uint64_t i = random.below(16, 0); i > 0; --i) bytes += pieces[random.below(pieces.size(), i)];
    try {
      const auto trained = seed % 5 == 0 ? std::optional(kPairs) : std::nullopt;
      EXPECT_FALSE(file_of(bytes, static_cast<Shape>(seed % 3), {}, trained).records.empty()) << bytes;
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(Records, TheDocsListEveryKnownName) {
  const std::string docs = read_file(test_data("../../docs/files.md").lexically_normal());
  for (const Role role :
       {Role::text, Role::first_text, Role::second_text, Role::label, Role::source, Role::target, Role::id}) {
    for (const std::string_view name : known_names(role))
      EXPECT_TRUE(docs.find(fmt::format("`{}`", name)) != std::string::npos) << name;
  }
}

struct PublicFile {
  const char* path;
  size_t rows;
  int text;
  int pair;
  int answer;
  Shape shape = Shape::labelled;
};

TEST(Records, ReadsPublicFilesWithNoFlag) {
  REQUIRE_SHARED_DATA();
  for (const PublicFile& each : std::vector<PublicFile>{{"sst2/train.tsv", 67'349, 1, 0, 2},
                                                        {"sst2/dev.tsv", 872, 1, 0, 2},
                                                        {"sst2/sentences.tsv", 6'920, 1, 0, 2},
                                                        {"banking77/train.csv", 10'003, 1, 0, 2},
                                                        {"banking77/test.csv", 3'080, 1, 0, 2},
                                                        {"mrpc/train.tsv", 3'668, 4, 5, 1},
                                                        {"mrpc/dev.tsv", 408, 4, 5, 1},
                                                        {"stsb/train.tsv", 5'749, 8, 9, 10},
                                                        {"stsb/dev.tsv", 1'500, 8, 9, 10},
                                                        {"sentiment_zh/sentiment.train.data", 16'883, 1, 0, 2},
                                                        {"sentiment_zh/sentiment.valid.data", 2'111, 1, 0, 2},
                                                        {"sentiment_zh/sentiment.test.data", 2'111, 1, 0, 2},
                                                        {"csl/dev.tsv", 1'000, 2, 0, 3, Shape::translated},
                                                        {"csl/test.tsv", 1'000, 2, 0, 3, Shape::translated}}) {
    SCOPED_TRACE(each.path);
    const auto path = shared_data(each.path);
    const RecordFile file = read_records(path, each.shape, {});
    const Columns& columns = file.layout.columns;
    ASSERT_EQ(file.records.size(), each.rows);
    EXPECT_EQ(columns.text.number, each.text);
    EXPECT_EQ(columns.text_pair.value_or(Column{}).number, each.pair);
    EXPECT_EQ((columns.label ? columns.label : columns.target)->number, each.answer);

    RecordStream stream(path, each.shape, {});
    EXPECT_TRUE(shown(drain(stream)) == shown(file.records));
    RecordStream inputs(path, Shape::text, {}, columns);
    EXPECT_EQ(inputs.layout().columns.text.number, each.text);
    EXPECT_EQ(inputs.layout().columns.text_pair.value_or(Column{}).number, each.pair);
    EXPECT_EQ(drain(inputs).size(), each.rows);
  }
}

}  // namespace
}  // namespace lockstep::test
