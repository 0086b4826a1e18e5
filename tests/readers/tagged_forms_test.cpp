// The forms in which tools save tagged sentences, and what their offsets count.
#include <gmock/gmock.h>

#include "io/files.h"
#include "readers/tagged_support.h"
#include "support/workbook.h"

namespace lockstep::tagged_test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

TaggedFile read_case(const std::string& name, const InputOptions& options = {}) {
  return read_tagged(test::test_data("cases/" + name), options);
}

/// "Mira Holt=PER;Oslo=LOC;" for each sentence, whether it has tags in BIO or spans.
Lines mentions(const TaggedFile& file) {
  Lines lines;
  for (const TaggedSentence& sentence : file.sentences) {
    std::string& line = lines.emplace_back();
    std::vector<size_t> bytes;
    for (size_t i = 0; i <= sentence.text.size(); ++i) {
      if (i == sentence.text.size() || (sentence.text[i] & 0xC0) != 0x80) bytes.push_back(i);
    }
    for (const auto& [start, end, type] : sentence.entities)
      line += sentence.text.substr(bytes[start], bytes[end] - bytes[start]) + "=" + type + ";";
    for (size_t i = 0; i < sentence.tags.size(); ++i) {
      if (sentence.tags[i].letter == 'O') continue;
      const bool goes_on = i + 1 < sentence.tags.size() && sentence.tags[i + 1].letter == 'I';
      line += sentence.words[i] + (goes_on ? " " : "=" + sentence.tags[i].type + ";");
    }
  }
  return lines;
}

Lines mentions_in(std::string_view bytes, const InputOptions& options = {}) {
  return mentions(read_tagged(test::MemoryFile(bytes).path(), options));
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(TaggedCases, EveryFormGivesTheSameSixteenSentences) {
  const Lines expected = mentions(read_case("utf16-offsets/utf16_ok.jsonl"));
  ASSERT_EQ(expected.size(), 16);
  EXPECT_EQ(expected[2], "Mira Holt=PER;New Delhi=LOC;");
  for (const auto& [name, warning] :
       std::vector<std::pair<std::string, std::string>>{{"bare-u/bare_u.conll", "U has no type"},
                                                        {"label-studio/lsfull.json", ""},
                                                        {"label-studio/lsmin.jsonl", ""},
                                                        {"other-offsets/incl.jsonl", "--offsets inclusive "},
                                                        {"sentence-column/kaggle.tsv", ""},
                                                        {"sentence-column/sentid.csv", ""},
                                                        {"sentence-column/sentid.tsv", ""},
                                                        {"sentence-column/sentid2.tsv", ""},
                                                        {"spacy-json/spacy.json", ""},
                                                        {"two-tag-columns/germ.tsv", "--label-column 4"},
                                                        {"two-tag-columns/two.conll", "--label-column 4"},
                                                        {"unnamed-forms/multiconer.conll", ""},
                                                        {"utf16-offsets/utf16.jsonl", "--offsets utf-16"},
                                                        {"utf16-offsets/utf16_ok.jsonl", ""},
                                                        {"utf16-offsets/utf16_text.jsonl", ""}}) {
    SCOPED_TRACE(name);
    const TaggedFile file = read_case(name);
    EXPECT_EQ(mentions(file), expected);
    if (warning.empty()) {
      EXPECT_THAT(file.accounting.warnings, IsEmpty());
    } else {
      EXPECT_THAT(file.accounting.warnings, ElementsAre(HasSubstr(warning)));
    }
    const std::vector<TaggedSentence> to_tag = streamed(test::test_data("cases/" + name));
    EXPECT_TRUE(std::ranges::equal(to_tag, file.sentences, {}, &TaggedSentence::words, &TaggedSentence::words));
    EXPECT_TRUE(std::ranges::equal(to_tag, file.sentences, {}, &TaggedSentence::text, &TaggedSentence::text));
  }
  EXPECT_EQ(mentions(read_case("integer-tags/int.jsonl", {.labels = "O,B-PER,I-PER,B-LOC,I-LOC"})), expected);
}

TEST(TaggedCases, OffsetsOfOtherKindsGiveTheRightSpans) {
  EXPECT_EQ(mentions(read_case("other-offsets/tokspan2.jsonl"))[0], "Miranda Holt=PER;Oslo=LOC;");
  EXPECT_EQ(mentions(read_case("other-offsets/zh_entity.jsonl"))[1], "李华=PER;");
  EXPECT_EQ(shown(read_case("utf16-offsets/utf16.jsonl").sentences),
            shown(read_case("utf16-offsets/utf16_ok.jsonl").sentences));
}

TEST(TaggedCases, OnlyRowsThatProdigyAcceptedAreLearned) {
  const TaggedFile file = read_case("prodigy-answer/prodrej.jsonl");
  EXPECT_THAT(mentions(file), AllOf(testing::SizeIs(8), testing::Each(HasSubstr("=LOC"))));
  EXPECT_THAT(file.accounting.left_out, ElementsAre(Pair(HasSubstr("reject"), 8)));
  EXPECT_EQ(streamed(test::test_data("cases/prodigy-answer/prodrej.jsonl")).size(), 16);
  EXPECT_THAT(shown(read_case("prodigy-no-spans/nospans.jsonl").sentences),
              ElementsAre("Mira left . [0,4,PER]", "It rained ."));
}

TEST(TaggedCases, WhatCanNotBeReadIsNamed) {
  EXPECT_THAT(test::input_error([] { read_case("integer-tags/int.jsonl"); }), HasSubstr("--labels"));
  EXPECT_THAT(test::input_error([] { read_case("integer-tags/int.jsonl", {.labels = "O,B-PER"}); }),
              HasSubstr("the tag 2 has no name"));
  EXPECT_THAT(test::input_error([] { read_case("unnamed-forms/brat.ann"); }),
              AllOf(HasSubstr("BRAT"), HasSubstr("brat.txt")));
  EXPECT_THAT(tagging_error("T1\tPER 0 3\tAda\n"), HasSubstr("BRAT"));
  EXPECT_THAT(tagging_error("Ada/B-PER wrote/O\nBo/B-PER read/O\n"), HasSubstr("Ada/B-PER, and XML"));
}

TEST(TaggedForms, ToolsAndTablesGiveTheSameEntities) {
  for (
      const char* bytes : {
          R"({"id": 1, "data": "Ada Lee sang", "label": [[0, 7, "PER"]], "Comments": []}
              {"id": 2, "data": "Hi there", "label": [], "Comments": []})",
          R"(["Ada Lee sang", {"entities": [[0, 7, "PER"]]}]
              ["Hi there", {"entities": []}])",
          R"({"classes": ["PER"], "annotations": [["Ada Lee sang", {"entities": [[0, 7, "PER"]]}], null, ["Hi there", {"entities": []}]]})",
          R"([{"id": 0, "paragraphs": [{"sentences": [{"tokens": [{"orth": "Ada", "ner": "B-PER"}, {"orth": "Lee", "ner": "I-PER"}]},
                                                       {"tokens": [{"orth": "Hi", "ner": "O"}]}]}]}])",
          R"({"text": "Ada Lee sang", "ents": [{"start": 0, "end": 7, "label": "PER"}], "tokens": [{"id": 0, "start": 0, "end": 3}]}
              {"text": "Hi there", "tokens": [{"id": 0, "start": 0, "end": 2}]})",
          R"([{"note": "Ada Lee sang", "id": 1, "annotation_id": 1, "who": [{"start": 0, "end": 7, "text": "Ada Lee", "labels": ["PER"]}]},
               {"note": "Not opened", "id": 2}, {"note": "Hi there", "id": 3, "annotation_id": 2}])",
          R"([{"data": {"note": "Ada Lee sang"}, "annotations": [{"was_cancelled": true, "result": []}, {"result": [
                 {"type": "choices", "value": {"choices": ["x"]}},
                 {"type": "labels", "value": {"start": 0, "end": 7, "text": "Ada Lee", "labels": ["PER"]}}]}]},
               {"data": {"note": "Not opened"}, "annotations": []},
               {"data": {"note": "Hi there"}, "annotations": [{"result": []}]}])",
          R"({"tokens": ["Ada", "Lee", "sang"], "entities": [{"start": 0, "end": 2, "type": "PER"}]}
              {"tokens": ["Hi"], "entities": []})",
          R"({"text": "Ada Lee sang", "labels": ["B-PER", "I-PER", "O"]}
              {"text": "Hi there", "labels": "O O"})",
          R"({"sentence_id": 7, "word": "Ada", "tag": "B-PER"}
              {"sentence_id": 7, "word": "Lee", "tag": "I-PER"}
              {"sentence_id": 8, "word": "Hi", "tag": "O"})",
          "Sentence #,Word,POS,Tag\nSentence: 1,Ada,NNP,B-PER\n,Lee,NNP,I-PER\n,\",\",\",\",O\nSentence: 2,Hi,UH,O\n",
          "sep=;\nMy corpus\n\n;word;tag;sent_id\n0;Ada;B-PER;1\n\n1;Lee;I-PER;1\n2;Hi;O;2\n",
          "Ada, B-PER\nLee, I-PER\n,\nHi, O\n",
          "B-PER\tAda\nI-PER\tLee\n\nO\tHi\n",
          ("TRAIN_DATA = [\n    ('Ada Lee sang', {'entities': [(0, 7, 'PER')]}),\n    (\"Hi, it's (me)\", {'entities': "
           "[]}),\n]\n"),
          "0 Ada B-PER\n0 Lee I-PER\n0 a O\n1 b O\n1 c O\n1 d O\n0 e O\n0 f O\n\n1 Hi O\n1 g O\n0 h O\n0 i O\n",
          "d1 0 Ada B-PER\nd1 0 Lee I-PER\nd2 0 Hi O\nd2 0 you O\n",
          "1 Ada B-PER\n2 Lee I-PER\n1 Hi O\n",
          "doc 0 Ada B-PER\ndoc 1 Lee I-PER\n\ndoc 0 Hi O\ndoc 1 you O\n",
          ("id,tokens,ner_tags\n0,\"['Ada', 'Lee', \"\"'s\"\"]\",\"['B-PER', 'I-PER', 'O']\"\n1,['Hi' 'you'],['O' "
           "'O']\n"),
          "text,label\nAda Lee sang,\"[(0, 7, 'PER')]\"\nHi there,[]\n",
          "Ada Lee sang\tB-PER I-PER O\nHi there\tO O\n",
      }) {
    SCOPED_TRACE(bytes);
    EXPECT_THAT(mentions_in(bytes), ElementsAre("Ada Lee=PER;", ""));
    EXPECT_THAT(accounting_of(bytes).warnings, IsEmpty());
  }
}

TEST(TaggedForms, AWorkbookHasAWordARow) {
  std::string rows;
  for (const Lines& cells :
       std::vector<Lines>{{"Sentence #", "Word", "Tag"}, {"1", "Ada", "B-PER"}, {"1", ",", "O"}, {"2", "Hi", "O"}}) {
    rows += "<row>";
    for (const std::string& cell : cells) rows += R"(<c t="inlineStr"><is><t>)" + cell + "</t></is></c>";
    rows += "</row>";
  }
  EXPECT_THAT(tagged(test::workbook(rows)), ElementsAre("Ada/B-PER ,/O", "Hi/O"));
  EXPECT_THAT(inputs(test::workbook(rows)), ElementsAre("Ada/ ,/", "Hi/"));
}

TEST(TaggedForms, LabelsNameNumbersAndTagsWithNoLetter) {
  EXPECT_THAT(tagged("Ada 1\nsang 0\n", {.labels = "O,B-PER"}), ElementsAre("Ada/B-PER sang/O"));
  EXPECT_THAT(tagged("tokens,ner_tags\n['Ada' 'sang'],[1 0]\n", {.labels = "O,B-PER"}),
              ElementsAre("Ada/B-PER sang/O"));
  EXPECT_THAT(tagging_error("Ada PERSON\nsang O\n"), HasSubstr("--labels O,PER,LOC"));
  EXPECT_THAT(tagged("Ada PERSON\nsang O\n", {.labels = "O,PERSON"}), ElementsAre("Ada/I-PERSON sang/O"));
  EXPECT_THAT(tagged("Ada\tB-Person, real\nsang\tO\n"), ElementsAre("Ada/B-Person, real sang/O"));
  EXPECT_THAT(tagging_error("a\tO\nb\tO\nRome\tB-LOC,B-ORG\n"), HasSubstr("is not a tag"));
  EXPECT_THAT(tagged("北 B\n京 L\n好 U\n"), ElementsAre("北/B 京/L 好/U"));
}

TEST(TaggedForms, EveryColumnAndKeyIsAccountedFor) {
  const Accounting columns = accounting_of("EU NNP B-NP B-ORG\nsaid VBD B-VP O\nit PRP B-NP O\nis VBZ B-VP O\n");
  EXPECT_EQ(columns.table(), "  words   column 1\n  tags    column 4\n  unused  column 2, column 3");
  EXPECT_THAT(columns.warnings, ElementsAre(HasSubstr("--label-column 3")));

  const char* keys =
      R"({"id": 1, "title": "A song in May", "text": "Ada sang", "spans": [], "guess": [[0, 3, "PER"]]})";
  EXPECT_THAT(accounting_of(keys).warnings, ElementsAre(AllOf(HasSubstr("title"), HasSubstr("--text-column")),
                                                        AllOf(HasSubstr("guess"), HasSubstr("--label-column"))));
  EXPECT_THAT(accounting_of(keys, {.text_column = "text", .label_column = "spans"}).warnings, IsEmpty());
  EXPECT_THAT(accounting_of(repeated("a O\nb B-X\n", 51)).warnings, ElementsAre(HasSubstr("one sentence")));
  EXPECT_THAT(accounting_of("sid,word,tag\n" + repeated("1,a,O\n2,b,B-X\n", 5)).warnings,
              ElementsAre(HasSubstr("rows together")));
  EXPECT_THAT(accounting_of("7 Ada B-PER\n11 sang O\n").warnings, ElementsAre(HasSubstr("--text-column")));
}

TEST(TaggedForms, ALaterFileFollowsTheChoiceAmongColumnsOfTags) {
  const std::optional<Columns> trained = read_case("two-tag-columns/two.conll").columns;
  const test::MemoryFile later("1\tOslo\tB-LOC\tB-ORG\n2\tsang\tO\tO\n");
  EXPECT_THAT(shown(read_tagged(later.path(), {}, trained).sentences), ElementsAre("Oslo/B-LOC sang/O"));
}

TEST(TaggedForms, BratIsAFolderOrEitherFileOfAPair) {
  const test::Scratch scratch;
  write_file(scratch.path() / "a.txt", "Mira Holt\r\nmoved to New\r\nDelhi.\r\n");
  write_file(scratch.path() / "a.ann",
             "T1\tPER 0 9\tMira Holt\nT2\tVERB 11 16\tmoved\nR1\tIn Arg1:T1 Arg2:T2\nT3\tP 17 19\tto\n");
  write_file(scratch.path() / "b.txt", "Nobody.\n");
  write_file(scratch.path() / "b.ann", "");
  write_file(scratch.path() / "c.txt", "Not annotated.\n");
  const TaggedFile folder = read_tagged(scratch.path(), {});
  EXPECT_THAT(mentions(folder), ElementsAre("Mira Holt=PER;moved=VERB;to=P;", ""));
  EXPECT_THAT(folder.accounting.warnings, ElementsAre(HasSubstr("1 text has no .ann")));
  EXPECT_EQ(streamed(scratch.path()).size(), 3);

  write_file(scratch.path() / "b.txt", "in New\nDelhi, left and right eye");
  write_file(scratch.path() / "b.ann", "T1\tLOC 3 6;7 12\tNew Delhi\nT2\tEYE 14 18;29 32\tleft eye\n");
  for (const char* name : {"b.txt", "b.ann"}) {
    const TaggedFile pair = read_tagged(scratch.path() / name, {});
    EXPECT_THAT(mentions(pair), ElementsAre("New\nDelhi=LOC;left=EYE;eye=EYE;"));
    EXPECT_THAT(pair.accounting.warnings, ElementsAre(HasSubstr("several pieces")));
  }
  write_file(scratch.path() / "b.ann", "T1\tLOC 3 6\tNew\nT2\tLOC 0 2\tat\n");
  EXPECT_THAT(test::input_error([&] { read_tagged(scratch.path(), {}); }),
              HasSubstr("b.ann:2: the span [0, 2] covers"));
}

TEST(TaggedOffsets, EachConventionIsFoundOrGiven) {
  for (const auto& [name, spans] :
       std::vector<std::pair<std::string, std::string>>{{"code-points", R"([[2, 11, "PER"], [15, 20, "LOC"]])"},
                                                        {"inclusive", R"([[2, 10, "PER"], [15, 19, "LOC"]])"},
                                                        {"from-1", R"([[3, 11, "PER"], [16, 20, "LOC"]])"},
                                                        {"utf-16", R"([[3, 12, "PER"], [16, 21, "LOC"]])"},
                                                        {"bytes", R"([[5, 15, "PER"], [19, 25, "LOC"]])"},
                                                        {"words", R"([[1, 3, "PER"], [4, 5, "LOC"]])"},
                                                        {"inclusive-words", R"([[1, 2, "PER"], [4, 4, "LOC"]])"}}) {
    SCOPED_TRACE(name);
    const std::string bytes = repeated(R"({"text": "🎉 Zoë Hardy in Malmö yesterday", "label": )" + spans + "}\n", 3);
    EXPECT_THAT(mentions_in(bytes), testing::Each("Zoë Hardy=PER;Malmö=LOC;"));
    EXPECT_THAT(mentions_in(bytes, {.offsets = name}), testing::Each("Zoë Hardy=PER;Malmö=LOC;"));
    EXPECT_THAT(accounting_of(bytes, {.offsets = name}).warnings, IsEmpty());
  }
}

TEST(TaggedOffsets, AQuoteMayDifferInItsWhiteSpace) {
  EXPECT_THAT(
      mentions_in(
          R"({"text": "New\nDelhi", "label": [{"start": 0, "end": 9, "text": "New\\nDelhi", "labels": ["LOC"]}]})"),
      ElementsAre("New\nDelhi=LOC;"));
}

TEST(TaggedOffsets, SpansWithinWordsStayButAreDoubted) {
  const std::string prefixes = repeated(R"({"text": "unhappy people left", "label": [[0, 2, "NOT"]]})"
                                        "\n",
                                        5);
  EXPECT_THAT(mentions_in(prefixes), testing::Each("un=NOT;"));
  EXPECT_THAT(accounting_of(prefixes).warnings, ElementsAre(HasSubstr("within a word")));
  EXPECT_THAT(accounting_of(prefixes, {.offsets = "code-points"}).warnings, IsEmpty());
}

TEST(TaggedOffsets, ChineseShowsAShiftByItsNamesAndItsPunctuation) {
  const std::string plain = R"({"text": "他住在杭州的西边", "label": [[3, 5, "LOC"]]})"
                            "\n";
  EXPECT_THAT(mentions_in(plain + R"({"text": "🎉我在杭州工作", "label": [[4, 6, "LOC"]]})"),
              testing::Each("杭州=LOC;"));
  EXPECT_THAT(accounting_of(plain + R"({"text": "🎉我在杭州工作", "label": [[3, 5, "LOC"]]})").warnings, IsEmpty());
  EXPECT_THAT(accounting_of(plain + R"({"text": "🎉我在成都工作", "label": [[4, 6, "LOC"]]})").warnings,
              ElementsAre(HasSubstr("--offsets utf-16")));
  EXPECT_THAT(accounting_of(repeated(R"({"text": "他住在杭州，很好", "label": [[3, 4, "LOC"]]})"
                                     "\n",
                                     6))
                  .warnings,
              ElementsAre(HasSubstr("--offsets inclusive")));
  // One slip must not move all the other spans.
  EXPECT_THAT(tagging_error(repeated(plain, 20) + R"({"text": "他去京了", "label": [[2, 2, "LOC"]]})"),
              AllOf(HasSubstr(":21:"), HasSubstr("--offsets inclusive")));
}

TEST(TaggedInputs, AHeaderIsNeverAWord) {
  EXPECT_THAT(inputs("sentence_id,word\n1,Ada\n1,sang\n2,Hi\n"), ElementsAre("Ada/ sang/", "Hi/"));
  EXPECT_THAT(inputs("sentence_id\tword\n1\tAda\n1\tsang\n2\tHi\n"), ElementsAre("Ada/ sang/", "Hi/"));
  EXPECT_THAT(inputs("id,tokens\n1,\"['Ada', 'sang']\"\n"), ElementsAre("Ada/ sang/"));
  const char* unknown = "palabra\tetiqueta\nAda\tB-PER\nsang\tO\n";
  EXPECT_THAT(test::input_error([&] { inputs(unknown); }), HasSubstr("--header"));
  EXPECT_THAT(tagging_error(unknown), HasSubstr("--header"));
  EXPECT_THAT(inputs(unknown, {.header = true}), ElementsAre("Ada/ sang/"));
  EXPECT_THAT(inputs("id\ttext\nT-1\tAda sang a song\n\nT-2\tHi there to you\n"),
              ElementsAre("Ada sang a song", "Hi there to you"));
}

TEST(TaggedInputs, TagsInAnyColumnShowThatLinesAreWords) {
  EXPECT_THAT(inputs("Ada B-PER +\nsang O -\n"), ElementsAre("Ada/ sang/"));
  EXPECT_THAT(inputs("B-PER\tAda\nO\tsang\n"), ElementsAre("Ada/ sang/"));
  EXPECT_THAT(inputs("# id 7 domain=en\nAda _ _ _\nsang _ _ _\n\n# id 8 domain=en\nHi _ _ _\n"),
              ElementsAre("Ada/ sang/", "Hi/"));
  EXPECT_THAT(test::input_error([] { inputs("#FORMAT=WebAnno TSV 3.3\n\n1-1\t0-3\tAda\t_\n"); }),
              HasSubstr("CoNLL 2002"));
}

TEST(TaggedInputs, KeepTheColumnsThatAreAskedFor) {
  const auto kept = [](std::string_view bytes, const char* columns) {
    return json_line(streamed(test::MemoryFile(bytes).path(), {.keep_columns = columns}).back().kept);
  };
  EXPECT_EQ(kept(R"({"id": 7, "text": "Hi", "x": [1]})", "id,x"), R"({"id": 7, "x": [1]})");
  EXPECT_EQ(kept(R"([{"id": 7, "data": {"text": "Hi"}}])", "id"), R"({"id": 7})");
  EXPECT_EQ(kept("sentence_id,word\n1,Hi\n2,Ada\n,sang\n", "all"), R"({"sentence_id": "2", "word": ["Ada", "sang"]})");
  EXPECT_THAT(test::input_error([&] { kept(R"({"text": "Hi"})", "id"); }), HasSubstr("--keep-columns"));
}

TEST(TaggedInputs, WhatIsPastALimitIsRefused) {
  const std::string text(kLongestTaggedText + 1, 'a');
  EXPECT_THAT(tagging_error(text + " O\n"), HasSubstr("4 MiB"));
  EXPECT_THAT(test::input_error([&] { inputs(R"({"text": ")" + text + "\"}", {.input_format = "jsonl"}); }),
              HasSubstr("4 MiB"));
  EXPECT_THAT(tagging_error(repeated("a ", 300) + "O\n"), HasSubstr("the limit is 256"));
}

}  // namespace
}  // namespace lockstep::tagged_test
