#include "data/tagged/tagged.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/random.h"
#include "readers/tagged_support.h"

namespace lockstep::tagged_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Tagged, OrdinaryFormsGiveTheSameSentences) {
  for (const char* bytes : {
           "Ada\tB-PER\nwrote\tO\n\n#\tO\n",
           "\r\nAda B-PER\r\nwrote O\r\n \t\r\n\r\n# O",
           "Ada    B-PER \n  wrote  o\n\n#\t\tO\t\n",
           "-DOCSTART- -X- -X- O\n\nAda NNP B-NP B-PER\nwrote VBD B-VP O\n-DOCSTART- -X- O O\n# SYM O O\n",
           "token\ttag\n\"Ada\"\t\"B-PER\"\n\"wrote\"\tO\n\t\n#\tO\n",
           "# sent_id = 1\n# text = Ada "
           "wrote\n1-2\tAdawrote\t_\n1\tAda\tSpaceAfter=No|NE=B-PER\n2\twrote\tNE=O\n\n1\t#\tO\n",
           "{\"tokens\": [\"Ada\", \"wrote\"], \"tags\": [\"B-PER\", \"O\"]}\n{\"words\": [\"#\"], \"ner_tags\": "
           "[\"O\"]}\n",
       }) {
    SCOPED_TRACE(bytes);
    EXPECT_THAT(tagged(bytes), ElementsAre("Ada/B-PER wrote/O", "#/O"));
    EXPECT_THAT(inputs(bytes), ElementsAre("Ada/ wrote/", "#/"));
  }
}

TEST(Tagged, OddWordsKeepTheirPlace) {
  EXPECT_THAT(tagged("北 B-LOC\n  O\n\u3000 O\n京 S-LOC\n"), ElementsAre("北/B-LOC  /O \u3000/O 京/S-LOC"));
  EXPECT_THAT(tagged("New York\tB-LOC\n\"\tO\n\"a\"\tO\n#\tO\n=\tO\n"),
              ElementsAre("New York/B-LOC \"/O \"a\"/O #/O =/O"));
  EXPECT_THAT(tagged("1 O\n2 B-N\n"), ElementsAre("1/O 2/B-N"));
}

TEST(Tagged, FlagsChooseColumns) {
  const char* bytes = "1\tAda\tB-PER\t-\n2\twrote\tO\t-\n";
  EXPECT_THAT(tagging_error(bytes), HasSubstr("--label-column 3"));
  EXPECT_THAT(tagged(bytes, {.label_column = "3"}), ElementsAre("Ada/B-PER wrote/O"));
  EXPECT_THAT(test::input_error([&] { tagged(bytes, {.label_column = "5"}); }), HasSubstr("--label-column"));
}

TEST(Tagged, SpansCountCodePoints) {
  for (const char* bytes : {
           R"({"text": "😀 在北京", "entities": [{"start": 3, "end": 5, "type": "LOC", "text": "北京"}]})",
           R"({"text": "😀 在北京", "label": [[3, 5, "LOC"], [3.0, "5", "LOC"]]})",
           R"({"text": "😀 在北京", "label": {"LOC": {"北京": [[3, 4]]}}})",
       }) {
    EXPECT_THAT(tagged(bytes), ElementsAre("😀 在北京 [3,5,LOC]"));
  }
  EXPECT_THAT(tagged(R"({"text": "in Rome now", "entities": [[2, 8, "LOC"]]})"), ElementsAre("in Rome now [3,7,LOC]"));
  EXPECT_THAT(tagged(R"({"text": "nothing", "entities": []})"), ElementsAre("nothing"));
}

TEST(Tagged, NamesTheLineOfAFault) {
  EXPECT_THAT(tagging_error("a O\n\nb PER\n"), HasSubstr(":3: \"PER\" is not a tag"));
  EXPECT_THAT(tagging_error("a O\nb B-\n"), HasSubstr(":2:"));
  EXPECT_THAT(tagging_error("a O\nb\nc O\n"), HasSubstr(":2: \"b\" has 1 column"));
  EXPECT_THAT(tagging_error("a O\nNew York B-LOC\nc O\n"), HasSubstr(":2:"));
  EXPECT_THAT(tagging_error("a\nb\n"), HasSubstr(":1:"));
  EXPECT_THAT(tagging_error("-DOCSTART- O\n"), HasSubstr("no words"));
  const std::string first = "{\"text\": \"a\", \"entities\": []}\n";
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {R"({"text": "é", "entities": [[0, 2, "X"]]})", "outside its text of 1 character"},
           {R"({"text": "ab", "entities": [[-1, 1, "X"]]})", "outside"},
           {R"({"text": "ab", "entities": [[1, 1, "X"]]})", "empty"},
           {R"({"text": "a b", "entities": [[1, 2, "X"]]})", "white space"},
           {R"({"text": "ab", "entities": [{"start": 0, "end": 1, "type": "X", "text": "ab"}]})",
            "covers \"a\", not \"ab\""},
           {R"({"text": "ab", "entities": [{"start": 0, "end": 1}]})", "has no \"type\""},
           {R"({"text": "ab", "label": {"X": {"ab": [[0, 2]]}}})", "inclusive"},
           {R"({"text": "ab"})", "found no \"entities\""},
           {R"({"tokens": ["a", "b"], "tags": ["O"]})", "2 tokens and 1 tag"},
           {R"({"tokens": ["a"], "ner_tags": [0]})", "--labels O,B-PER,I-PER"},
           {R"({"tokens": [], "tags": []})", "empty"}}) {
    EXPECT_THAT(tagging_error(first + line), testing::AllOf(HasSubstr(":2:"), HasSubstr(message)));
  }
}

TEST(Tagged, SentencesToPredictNeedNoTags) {
  EXPECT_THAT(inputs("Ada\nwrote\n\nHi\n"), ElementsAre("Ada/ wrote/", "Hi/"));
  EXPECT_THAT(inputs("Ada\nwrote\n", {.input_format = "conll"}), ElementsAre("Ada/ wrote/"));
  EXPECT_THAT(inputs("Ada wrote, a lot\n\nPlan B\n"), ElementsAre("Ada wrote, a lot", "Plan B"));
  EXPECT_THAT(inputs("Plan B\nVitamin E\n"), ElementsAre("Plan B", "Vitamin E"));
  EXPECT_THAT(inputs("我住在北京市\n\n他去了上海\n"), ElementsAre("我住在北京市", "他去了上海"));
  EXPECT_THAT(inputs("id,text\n1,Ada wrote\n"), ElementsAre("Ada wrote"));
  EXPECT_THAT(inputs("{\"text\": \"\"}\n{\"tokens\": [\"a\"]}\n"), ElementsAre("", "a/"));
}

TEST(Tagged, RandomBytesAreReadOrRefusedAsBadInput) {
  const Lines pieces{"a", " O", "\tB-X", " ", "\t", "\n", "\n", "\"", "1", "# ", " =", "|", "NE=", "-DOCSTART-", "tag"};
  int read = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const Random random(seed);
    std::string bytes;
    for (uint64_t i = random.below(12, 0); i > 0; --i) bytes += pieces[random.below(pieces.size(), i)];
    try {
      read += (seed % 2 == 0 ? tagged(bytes) : inputs(bytes)).empty() ? 0 : 1;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), HasSubstr("/dev/fd/")) << bytes;
    }
  }
  EXPECT_GT(read, 0);
}

TEST(Tagged, ReadsPublicFilesWithNoFlag) {
  REQUIRE_SHARED_DATA();
  // The numbers of words are those of awk's lines with two fields.
  for (const auto& [name, sentences, words] :
       std::vector<std::tuple<const char*, size_t, size_t>>{{"wnut17/wnut17train.conll", 3'394, 62'730},
                                                            {"wnut17/emerging.dev.conll", 1'009, 15'733},
                                                            {"wnut17/emerging.test.annotated", 1'287, 23'394},
                                                            {"peoples_daily/example.dev", 2'318, 109'870},
                                                            {"peoples_daily/example.test", 4'636, 219'197}}) {
    SCOPED_TRACE(name);
    const auto path = test::shared_data(name);
    const std::vector<TaggedSentence> whole = read_tagged(path, {}).sentences;
    EXPECT_EQ(whole.size(), sentences);
    size_t tags = 0;
    for (const TaggedSentence& sentence : whole) tags += sentence.tags.size();
    EXPECT_EQ(tags, words);
    EXPECT_TRUE(std::ranges::equal(streamed(path), whole, {}, &TaggedSentence::words, &TaggedSentence::words));
  }
}

}  // namespace
}  // namespace lockstep::tagged_test
