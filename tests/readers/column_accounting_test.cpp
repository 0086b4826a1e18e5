#include "io/files.h"
#include "readers/records_support.h"

namespace lockstep::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(ColumnAccounting, EveryColumnIsInTheTable) {
  const Layout layout =
      file_of(repeated("id,text,likes,label,v\n", "a@,good @ film,3,pos,1\nb@,bad @ film,5,neg,1\n")).layout;
  EXPECT_EQ(layout.accounting.table(),
            "  text        \"text\"\n"
            "  label       \"label\"\n"
            "  not needed  \"id\", \"v\"\n"
            "  unused      \"likes\"");
  EXPECT_THAT(layout.accounting.warnings, IsEmpty());
}

TEST(ColumnAccounting, APlaceADateOrAConstantIsNoText) {
  for (const std::string name : {"loc.csv", "loc_empty.csv", "s140.csv", "s140nh.csv"}) {
    const RecordFile file = read_case("metadata-as-text/" + name);
    EXPECT_EQ(file.records.front().text, "the toaster is a joy to use") << name;
    EXPECT_FALSE(file.layout.columns.text_pair) << name;
  }
  const std::string rows = "New Town @,it broke after @ days,bad\nOld Port @,it works for @ days,good\n";
  EXPECT_THAT(error_of(repeated("Branch,PostBody,Sentiment\n", rows)), HasSubstr("--text-column"));
  EXPECT_THAT(warnings_of(repeated("", rows)), ElementsAre(HasSubstr("--text-column")));
  EXPECT_THAT(
      warnings_of(repeated("", "it is @ days old,it broke after @ days,no\nit has @ parts,it works for @ days,yes\n")),
      IsEmpty());
}

TEST(ColumnAccounting, WhereARowCameFromIsNeitherItsTextNorSilentlyItsLabel) {
  EXPECT_EQ(
      translated(repeated("Source,Event,Aim\n", "web,he calls @ friends,to chat @\nbook,he runs @ miles,to win @\n"))
          .front(),
      "he calls 0 friends>to chat 0");
  EXPECT_THAT(warnings_of(repeated("Text,Date\n", "up by @,2020-07-18\ndown by @,2020-07-19\n")),
              ElementsAre(HasSubstr("--label-column")));
  EXPECT_THAT(translated(",statement,reply\n0,what is your name,it is Bob\n1,how are you today,not too bad\n"),
              testing::SizeIs(2));
}

TEST(ColumnAccounting, AnUnusedTextGetsAWarningUnlessAFlagChose) {
  const auto warnings = [](const std::string& name, Shape shape, const InputOptions& options = {}) {
    return read_case("dropped-text/" + name, shape, options).layout.accounting.warnings;
  };
  const auto names = [](const char* column) {
    return ElementsAre(AllOf(HasSubstr(column), HasSubstr("--text-column")));
  };
  EXPECT_THAT(warnings("alpaca.jsonl", Shape::translated), names("\"instruction\""));
  EXPECT_THAT(warnings("squadgen.jsonl", Shape::translated), names("\"context\""));
  EXPECT_THAT(warnings("qctx.jsonl", Shape::labelled), names("\"context\""));
  EXPECT_THAT(warnings("qctx.jsonl", Shape::labelled, {.text_column = "question"}), IsEmpty());
  EXPECT_THAT(warnings_of("text,wish\nit broke today,send me a new one\n", Shape::text, {}, kNamed), names("\"wish\""));
}

TEST(ColumnAccounting, ASecondCandidateGetsAWarning) {
  const std::string rows = "good @ film,4,keep\nbad @ film,1,drop\n";
  for (const char* header : {"text,label,category\n", "text,rating,verdict\n"}) {
    EXPECT_THAT(warnings_of(repeated(header, rows)), ElementsAre(HasSubstr("--label-column"))) << header;
    EXPECT_THAT(warnings_of(repeated(header, rows), Shape::labelled, {.label_column = "2"}), IsEmpty());
  }
  EXPECT_THAT(warnings_of(repeated("text,label,label_text\n", rows)), IsEmpty());
  EXPECT_THAT(warnings_of("source,target,summary\na b,c d,e\n", Shape::translated),
              ElementsAre(HasSubstr("--target-column")));
}

TEST(Inputs, AnUnknownHeaderGetsNoAnswerAndAnIdJoinsNoText) {
  for (const auto& trained : {std::optional<Columns>(), std::optional(kNamed), std::optional(kUnnamed)}) {
    const auto of_case = [&](const std::string& name) {
      return texts(read_file(test_data("cases/header-predicted-as-row/" + name)), trained);
    };
    EXPECT_THAT(of_case("plain.csv"),
                ElementsAre("I need to change my PIN", "My card was stolen", "A thief took my card"));
    EXPECT_THAT(of_case("quoted.csv"), AllOf(testing::SizeIs(6), testing::Contains("Hello, I need to change my PIN")));
    for (const char* bytes : {"Vorgang;Anliegen\nA-1;my card was lost\nA-2;I forgot my PIN\n",
                              "Ticket No.\tWhat happened\nA-1\tmy card was lost\nA-2\tI forgot my PIN\n",
                              "ticket_id,customer_note,\nA-1,my card was lost,\nA-2,I forgot my PIN,\n",
                              "A-1,my card was lost\nA-2,I forgot my PIN\n",
                              "author,customer_note\nann,my card was lost\nbob,I forgot my PIN\n"}) {
      EXPECT_NO_THROW(EXPECT_THAT(texts(bytes, trained), ElementsAre("my card was lost", "I forgot my PIN")) << bytes)
          << bytes;
    }
  }
}

TEST(Inputs, ADoubtfulFirstRowIsAskedAbout) {
  for (const char* bytes :
       {"customer_note\nmy card was lost\nI forgot my PIN\n", "Feedback\nmy card was lost\nI forgot my PIN\n",
        "Kunde,Anliegen\nann,my card was lost\nbob,I forgot my PIN\n"}) {
    EXPECT_THAT(input_error([&] { texts(bytes, kNamed); }), HasSubstr("--header")) << bytes;
    EXPECT_THAT(texts(bytes, kNamed, {.header = true}), ElementsAre("my card was lost", "I forgot my PIN"));
    EXPECT_THAT(texts(bytes, kNamed, {.header = false}), testing::SizeIs(3));
  }
  EXPECT_THAT(warnings_of("Anliegen\nmy card was lost\nI forgot my PIN\n", Shape::text),
              ElementsAre(HasSubstr("--header")));
  EXPECT_THAT(warnings_of("A-1|my card was lost\nA-2|I forgot my PIN\n", Shape::text),
              ElementsAre(HasSubstr("--delimiter")));
  EXPECT_THAT(warnings_of("English\tFrench\nit is very cold\til fait si froid\nit is very hot\til fait si chaud\n",
                          Shape::translated),
              ElementsAre(HasSubstr("--header")));
}

TEST(Inputs, KeptCellsComeAsTheyStand) {
  const auto kept = [](std::string_view bytes, const std::string& columns) {
    const RecordFile file = file_of(bytes, Shape::text, {.keep_columns = columns});
    return file.records.front().text + " " + file.records.front().kept.dump();
  };
  EXPECT_EQ(kept("Vorgang,Anliegen\n007,my card\n", "vorgang"), R"(my card {"Vorgang":"007"})");
  EXPECT_EQ(kept(",text,a,a\n0,my card,x,y\n", "all"),
            R"(my card {"column_1":"0","text":"my card","a":"x","a_4":"y"})");
  EXPECT_EQ(kept(R"({"id": 7, "text": "my card", "m": {"a": 1}})", "m,id"), R"(my card {"m":{"a":1},"id":7})");
  EXPECT_EQ(kept("my card\n", "all"), R"(my card {"text":"my card"})");
  EXPECT_EQ(kept("who,what\nthe man next door,my card\n", "who"), R"(my card {"who":"the man next door"})");
  EXPECT_THAT(input_error([&] { kept("id,text\n1,my card\n", "ticket"); }),
              AllOf(HasSubstr("--keep-columns"), HasSubstr("\"id\"")));
}

}  // namespace
}  // namespace lockstep::test
