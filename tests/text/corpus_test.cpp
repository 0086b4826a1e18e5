#include "text/corpus/corpus.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "support/environment.h"
#include "tokenizers.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using test::input_error;
using testing::ElementsAre;
using testing::HasSubstr;

class CorpusTest : public testing::Test {
 protected:
  CorpusTest() { environment.set("LOCKSTEP_CACHE", scratch.path() / "cache"); }

  Corpus open(const std::vector<fs::path>& files) const { return {files, tokenizer, options, Log()}; }
  Corpus of(const std::string& text) const { return open({scratch.write("corpus", text)}); }

  std::vector<std::string> sequences(const Corpus& corpus) const {
    std::vector<std::string> spelt(corpus.size());
    for (int64_t i = 0; i < corpus.size(); ++i) spelt[i] = test::spell(tokenizer, corpus.sequence(i));
    return spelt;
  }

  /// The words of a corpus that is one sequence, with spaces between them.
  std::string words(const std::string& text) {
    options.max_length = static_cast<int>(tokenizer.encode(text, std::nullopt, {}).ids.size());
    const Corpus corpus = of(text);
    const std::vector<int32_t> ids = corpus.sequence(0);
    const std::vector<bool> starts = corpus.word_starts(0);
    std::string shown;
    for (size_t i = 1; i + 1 < ids.size(); ++i) (shown += starts.at(i) && i > 1 ? " " : "") += tokenizer.token(ids[i]);
    return shown;
  }

  test::Scratch scratch;
  test::Environment environment;
  Tokenizer tokenizer = test::tokenizer_of("a b c d ##b t 北 京 大 学 生 恤 。");
  CorpusOptions options{.max_length = 5};
};

TEST_F(CorpusTest, PacksDocumentsAcrossFilesWithOneSeparatorBetween) {
  const Corpus corpus = open(
      {scratch.write("1", "\na b\r\nc d\r\n \n\n\u200b\n\nb"), scratch.write("2", ""), scratch.write("3", "c\n\n")});
  EXPECT_THAT(sequences(corpus), ElementsAre("[CLS] a b c [SEP]", "[CLS] d [SEP] b [SEP]", "[CLS] [SEP] c [SEP]"));
  EXPECT_EQ(corpus.document_count(), 3);
  EXPECT_EQ(corpus.length(2), 4);
}

TEST_F(CorpusTest, HasOneDigestInEveryFormat) {
  const uint64_t digest = of("a b\nc\n\nd\n").digest();
  EXPECT_NE(of("a b\nc\nd\n").digest(), digest);
  const std::string gzipped =
      "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\xff\x4b\x54\x48\xe2\x4a\xe6\xe2\x4a\xe1\x02\x00\x27\xb2\x29\xb4\x09\x00\x00\x00"s;
  EXPECT_EQ(of(gzipped).digest(), digest);
  EXPECT_EQ(open({scratch.write("1", "a b c"), scratch.write("2", "d")}).digest(), digest);
  EXPECT_EQ(
      of("{\"id\": 1, \"text\": \"a b\\n\\nc\"}\n{\"id\": 2, \"text\": \"\"}\n{\"id\": 3, \"text\": \"d\"}\n").digest(),
      digest);
  options.input.text_column = "body";
  EXPECT_EQ(of("title,body\nb b,\"a b\nc\"\nc c,d\n").digest(), digest);
}

TEST_F(CorpusTest, ReadsTextWithTabsOrBracesAsPlain) {
  EXPECT_EQ(of("a\tb\nc\td\n").token_count(), 4);
  EXPECT_EQ(of("{{a b}}\nc\n").token_count(), 7);
}

TEST_F(CorpusTest, IsTokenizedAgainOnlyWhenItsFileOrVocabularyChanges) {
  const fs::path file = scratch.write("corpus", "a b c");
  const auto stored_at = [&] {
    return fs::last_write_time(fs::directory_iterator(scratch.path() / "cache")->path() / "data");
  };
  open({file});
  const auto first = stored_at();
  options = {.max_length = 4, .threads = 3};
  EXPECT_THAT(sequences(open({file})), ElementsAre("[CLS] a b [SEP]", "[CLS] c [SEP]"));
  EXPECT_EQ(stored_at(), first);
  EXPECT_THAT(sequences(of("d a")), ElementsAre("[CLS] d a [SEP]"));
  tokenizer = test::tokenizer_of("d");
  EXPECT_THAT(sequences(open({file})), ElementsAre("[CLS] d [UNK] [SEP]"));
}

TEST_F(CorpusTest, LosesNoTokenToLongLinesThreadsOrALargeVocabulary) {
  std::string vocabulary = "w0";
  for (int i = 1; i < 70'000; ++i) vocabulary += fmt::format(" w{}", i);
  tokenizer = test::tokenizer_of(vocabulary);
  std::string text;
  for (int line = 0; line < 6; ++line) text += vocabulary + "\n";
  options = {.max_length = 512, .threads = 2};
  const Corpus corpus = of(text);
  int64_t position = 0;
  for (int64_t i = 0; i < corpus.size(); ++i) {
    const std::vector<int32_t> ids = corpus.sequence(i);
    for (size_t at = 1; at + 1 < ids.size(); ++at) ASSERT_EQ(ids[at], 5 + (position++ % 70'000));
  }
  EXPECT_EQ(position, 6 * 70'000);
}

TEST_F(CorpusTest, FindsWordsFromPiecesSpacesOrAList) {
  EXPECT_EQ(words("abb c 北京大学生。"), "a##b##b c 北 京 大 学 生 。");
  EXPECT_EQ(words("北京 大学生。 T恤 ab\n北\n京"), "北京 大学生 。 t恤 a##b 北 京");
  options.word_list = scratch.write("words", "北京 34488 ns\n北京大学\t2053\tnt\n大学生 3879 n\n\nT恤,4\n京北\n");
  EXPECT_EQ(words("北京大学生。北京大T恤ab大学生京 北"), "北京大学 生 。 北京 大 t恤 a##b 大学生 京 北");
}

TEST_F(CorpusTest, AWordCutByTheSequencesEndStartsAfresh) {
  EXPECT_THAT(of("a abbb c").word_starts(1), ElementsAre(true, true, false, true, true));
}

TEST_F(CorpusTest, RefusesBadInput) {
  EXPECT_THAT(input_error([&] { of(" \n\n"); }), HasSubstr("corpus: the corpus is empty"));
  EXPECT_THAT(input_error([&] { of("a b"); }), HasSubstr("2 tokens, too few for one sequence of --max-length 5"));
  EXPECT_THAT(input_error([&] { of("{\"text\": \"a b c\"}\n{\"text\": oops}\n"); }), HasSubstr("corpus:2"));
  options.word_list = scratch.write("words", "hello\n");
  EXPECT_THAT(input_error([&] { of("a b c"); }), HasSubstr("words: the word list has no Chinese word"));
}

TEST_F(CorpusTest, CountsTheTokensAndDocumentsOfRealText) {
  REQUIRE_SHARED_DATA();
  // Counted with Hugging Face's tokenizer, over the text split at blank lines.
  tokenizer = test::load_tokenizer(test::shared_data("vocab/uncased"));
  const Corpus english = open({test::shared_data("wikitext2/valid.txt")});
  EXPECT_EQ(english.document_count(), 1160);
  EXPECT_EQ(english.token_count(), 260'172 + english.document_count() - 1);
  tokenizer = test::load_tokenizer(test::shared_data("vocab/chinese"));
  const Corpus chinese = open({test::shared_data("zh_corpus/CLUECorpusSmall_bert_sampled.txt")});
  EXPECT_EQ(chinese.document_count(), 2500);
  EXPECT_EQ(chinese.token_count(), 657'925 + chinese.document_count() - 1);
}

}  // namespace
}  // namespace lockstep
