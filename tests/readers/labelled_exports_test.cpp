#include "readers/records_support.h"

namespace lockstep::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(LabelledExports, EachGivesItsClassesAndNoWarning) {
  for (const char* bytes : {
           R"([{"id": 1, "data": {"text": "so good"}, "predictions": [], "annotations": [
                 {"was_cancelled": true, "result": []},
                 {"result": [{"from_name": "mood", "type": "choices", "value": {"choices": ["pos"]}}]}]},
               {"id": 2, "data": {"text": "not seen"}, "annotations": []},
               {"id": 3, "data": {"text": "so bad"}, "annotations": [
                 {"result": [{"from_name": "mood", "type": "choices", "value": {"choices": ["neg"]}}]}]}])",
           R"([{"text": "so good", "id": 1, "label": "pos", "annotator": 1, "annotation_id": 4, "lead_time": 2.5},
               {"text": "not seen", "id": 2},
               {"text": "so bad", "id": 3, "label": "neg", "annotator": 2, "annotation_id": 5, "lead_time": 1.5}])",
           R"({"text": "so good", "options": [{"id": "pos"}, {"id": "neg"}], "accept": ["pos"], "answer": "accept"}
              {"text": "not seen", "options": [{"id": "pos"}, {"id": "neg"}], "accept": [], "answer": "ignore"}
              {"text": "so bad", "options": [{"id": "pos"}, {"id": "neg"}], "accept": ["neg"], "answer": "accept"})",
           R"([["so good", {"cats": {"pos": 1.0, "neg": 0.0}}], ["so bad", {"cats": {"pos": false, "neg": true}}]])",
           "__label__pos so good\nso bad __label__neg\n",
       }) {
    SCOPED_TRACE(bytes);
    const RecordFile file = file_of(bytes);
    EXPECT_THAT(shown(file.records), ElementsAre("so good=pos", "so bad=neg"));
    EXPECT_FALSE(file.layout.several_labels);
    EXPECT_THAT(file.layout.accounting.warnings, IsEmpty());
    EXPECT_THAT(labelled(bytes, {}, file.layout.columns), ElementsAre("so good=pos", "so bad=neg"));
    for (const auto& trained : {std::optional<Columns>(), std::optional(file.layout.columns)}) {
      const Lines inputs = texts(bytes, trained);
      EXPECT_EQ(inputs.front(), "so good");
      EXPECT_EQ(inputs.size(), std::string_view(bytes).find("not seen") == std::string_view::npos ? 2 : 3);
    }
  }
}

TEST(LabelledExports, EachGivesSeveralLabels) {
  for (const char* bytes : {
           R"({"data": {"text": "a b"}, "annotations": [{"result": [{"value": {"choices": ["1", "2"]}}]}]})",
           R"({"data": {"text": "a b"}, "completions": [{"result": [{"value": {"taxonomy": [["1"], ["2"]]}}]}]})",
           R"({"text": "a b", "topic": {"choices": ["1", "2"]}, "annotator": 1, "annotation_id": 4})",
           R"({"id": 1, "text": "a b", "label": ["1", "2"], "Comments": []})",
           R"({"id": 1, "data": "a b", "label": ["1", "2"]})",
           R"({"id": 1, "text": "a b", "annotations": [{"label": 1, "user": 1}, {"label": 2, "user": 1}], "meta": {}})",
           R"({"text": "a b", "accept": ["1", "2"], "answer": "accept"})",
           R"({"text": "a b", "cats": {"1": 1, "2": 1, "3": 0}})",
           "__label__1 __label__2 a b\n",
       }) {
    SCOPED_TRACE(bytes);
    EXPECT_NO_THROW(EXPECT_THAT(labelled(bytes), ElementsAre("a b=1+2")));
    EXPECT_NO_THROW(EXPECT_THAT(warnings_of(bytes), IsEmpty()));
  }
}

TEST(LabelledExports, AValueOfAnyTypeAnywhereIsReadOrRefusedAsBadInput) {
  int refused = 0;
  for (const char* bytes :
       {R"({"data": {"text": "a"}, "annotations": [{"result": [{"from_name": "m", "value": {"taxonomy": [["x"]]}}]}]})",
        R"({"text": "a", "label": [{"taxonomy": [["x"]]}], "annotator": 1, "annotation_id": 4})",
        R"({"text": "a", "annotations": [{"label": 1, "user": 1}]})",
        R"({"text": "a", "accept": ["x"], "answer": "accept"})", R"({"text": "a", "cats": {"x": 1}})",
        R"({"translation": {"text": "a"}, "label": {"choices": ["x"]}})"}) {
    const Json sound = Json::parse(bytes);
    const Json leaves = sound.flatten();
    for (const auto& leaf : leaves.items()) {
      for (Json::json_pointer at(leaf.key()); !at.empty(); at = at.parent_pointer()) {
        for (const Json& other : Json::parse(R"([null, 2, "s", [], {}, [[]], [{}]])")) {
          Json changed = sound;
          changed[at] = other;
          try {
            EXPECT_THAT(labelled(sound.dump() + "\n" + changed.dump()), testing::Not(IsEmpty()));
          } catch (const InputError&) {
            ++refused;
          }
        }
      }
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(LabelledExports, OnlyWhatProdigyAcceptedIsLearned) {
  const RecordFile file = read_case("prodigy-answer/prodigy.jsonl");
  EXPECT_EQ(count_labels(file), (LabelCounts{{"good", 13}, {"bad", 12}}));
  EXPECT_FALSE(file.layout.columns.text_pair);
  EXPECT_THAT(file.layout.accounting.table(), HasSubstr("23 rows with the answer \"reject\""));
  EXPECT_EQ(count_labels(read_case("prodigy-answer/prodigy.jsonl", Shape::labelled, {.label_column = "answer"})),
            (LabelCounts{{"accept", 25}, {"reject", 23}}));
  EXPECT_THAT(labelled("{\"text\": \"say it\", \"answer\": \"reject\", \"label\": 1}\n{\"text\": \"do it\", "
                       "\"answer\": \"no\", \"label\": 0}\n"),
              ElementsAre("say it|reject=1", "do it|no=0"));
}

TEST(LabelledExports, LabelStudioNamesItsQuestionsAndItsDisputes) {
  const std::string task = R"({"data": {"text": "a b"}, "annotations": [
      {"result": [{"from_name": "mood", "value": {"choices": ["pos"]}}, {"from_name": "stars", "value": {"rating": 4}}]},
      {"result": [{"from_name": "mood", "value": {"choices": ["neg"]}}]}]})";
  EXPECT_THAT(error_of("[" + task + "]"), AllOf(HasSubstr("mood, stars"), HasSubstr("--label-column")));
  EXPECT_THAT(labelled("[" + task + "]", {.label_column = "stars"}), ElementsAre("a b=4"));
  EXPECT_THAT(warnings_of("[" + task + "]", Shape::labelled, {.label_column = "mood"}),
              ElementsAre(HasSubstr("disagree")));
}

TEST(LabelledExports, FastTextIsReadAndATableOfItsLabelsStaysATable) {
  const RecordFile file = read_case("fasttext/ft.txt");
  EXPECT_EQ(count_labels(file), (LabelCounts{{"good", 24}, {"bad", 24}}));
  EXPECT_EQ(file.records.front().text, "the toaster is a joy to use");
  EXPECT_THAT(labelled("__label__a\tx y\n__label__b\tz w\n"), ElementsAre("x y=__label__a", "z w=__label__b"));
  EXPECT_THAT(labelled("__label__a\tx y\n", {}, file.layout.columns), ElementsAre("x y=a"));
  EXPECT_THAT(labelled("__label__a\u00A0x y\n"), ElementsAre("x y=a"));
  EXPECT_THAT(error_of("__label__a x y\nz w\n"), AllOf(HasSubstr(":2:"), HasSubstr("--missing-labels")));
}

TEST(LabelledExports, TranslationsHaveAKeyForEachLanguage) {
  EXPECT_THAT(translated(R"({"id": "0", "translation": {"de": "so kalt", "en": "so cold"}})"),
              ElementsAre("so kalt>so cold"));
}

TEST(LabelledExports, AFolderForEachClass) {
  const Scratch scratch;
  for (const char* name : {"pos", "neg", "unsup", ".git"}) std::filesystem::create_directory(scratch.path() / name);
  scratch.write("pos/2.txt", "\xEF\xBB\xBFso good,\r\ntruly\r\n");
  scratch.write("pos/1.txt", "fine");
  scratch.write("pos/.DS_Store", "x");
  scratch.write("neg/1", "so bad\n");
  scratch.write("neg/2", "");
  scratch.write("unsup/1.txt", "not seen");
  scratch.write("README", "about");
  const auto read = [&] { return read_records(scratch.path(), Shape::labelled, {.missing_labels = "unsup"}); };
  EXPECT_THAT(shown(read().records), ElementsAre("so bad=neg", "fine=pos", "so good,\ntruly=pos"));
  EXPECT_THAT(read().layout.accounting.table(),
              AllOf(HasSubstr("README"), HasSubstr("1 row from an empty file"), HasSubstr("1 row with no label")));
  EXPECT_EQ(RecordStream(scratch.path(), Shape::text, {.keep_columns = "file"}).next(1).front().kept.dump(),
            R"({"file":"neg/1"})");
  scratch.write("pos/all.csv", "text,label\n");
  EXPECT_THAT(input_error(read), HasSubstr("looks like a table"));
  std::filesystem::create_directory(scratch.path() / "neg/deeper");
  EXPECT_THAT(input_error(read), HasSubstr("found a folder"));
}

}  // namespace
}  // namespace lockstep::test
