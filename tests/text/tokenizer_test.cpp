// Expected tokens and offsets were recorded from Transformers 5.17 with tokenizers 0.23.

#include "text/tokenizer/tokenizer.h"

#include <gmock/gmock.h>

#include "base/random.h"
#include "io/files.h"
#include "io/json.h"
#include "text/tokenizer/lexicon.h"
#include "tokenizers.h"

namespace lockstep {
namespace {

using test::input_error;
using test::load_tokenizer;
using test::spell;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string kTokens = "a b c un ##aff ##able cafe café Café , . 中 文 ##a ##b i ##\u0307 [ ] sep don ' t ( ) 。";

/// "token:start-end" for all but the first and last tokens.
std::string pieces(const Tokenizer& tokenizer, std::string_view text) {
  const Encoding encoding = tokenizer.encode(text, std::nullopt, {.offsets = true});
  EXPECT_EQ(encoding.ids, tokenizer.encode(text, std::nullopt, {}).ids);
  std::string shown;
  for (size_t i = 1; i + 1 < encoding.ids.size(); ++i) {
    shown += fmt::format("{}{}:{}-{}", i > 1 ? " " : "", tokenizer.token(encoding.ids[i]), encoding.offsets[i].start,
                         encoding.offsets[i].end);
  }
  return shown;
}

TEST(Tokenizer, GivesHuggingFacesPiecesAndOffsets) {
  const Tokenizer tokenizer = test::tokenizer_of(kTokens);
  EXPECT_EQ(pieces(tokenizer, "Unaffable,  CAFÉ."), "un:0-2 ##aff:2-5 ##able:5-9 ,:9-10 cafe:12-16 .:16-17");
  EXPECT_EQ(pieces(tokenizer, "cafe\u0301 a\u200bb\x01 😀 c"), "cafe:0-4 a:6-7 ##b:8-9 [UNK]:11-12 c:13-14");
  EXPECT_EQ(pieces(tokenizer, "a中文b"), "a:0-1 中:1-2 文:2-3 b:3-4");
  EXPECT_EQ(pieces(tokenizer, "unaffablex a"), "[UNK]:0-10 a:11-12");
  EXPECT_EQ(pieces(tokenizer, "a[SEP]b [sep]"), "a:0-1 [SEP]:1-6 b:6-7 [:8-9 sep:9-12 ]:12-13");
  EXPECT_EQ(pieces(tokenizer, "İ\u00a0a\u0085b\u2028c"), "i:0-1 a:2-3 ##b:4-5 c:6-7");
  // U+2E43 is punctuation only since Unicode 9.
  EXPECT_EQ(pieces(tokenizer, "a\u2e43b a\u2e42b"), "[UNK]:0-3 a:4-5 [UNK]:5-6 b:6-7");
  EXPECT_EQ(pieces(tokenizer, std::string(101, 'a')), "[UNK]:0-101");
  EXPECT_THAT(pieces(tokenizer, std::string(100, 'a')), testing::EndsWith("##a:99-100"));
}

TEST(Tokenizer, CutsTheLongerTextFirst) {
  const Tokenizer tokenizer = test::tokenizer_of(kTokens);
  const auto cut = [&](int first, int second, int max_length) {
    const Encoding encoding = tokenizer.encode(std::string(first, ','), std::string(second, '.'), {max_length, true});
    EXPECT_EQ(encoding.truncated, first + second + 3 > max_length);
    EXPECT_EQ(encoding.offsets.size(), encoding.ids.size());
    const std::span ids(encoding.ids);
    return spell(tokenizer, ids.first(encoding.first_segment)) + "|" +
           spell(tokenizer, ids.subspan(encoding.first_segment));
  };
  EXPECT_EQ(cut(2, 3, 8), "[CLS] , , [SEP]|. . . [SEP]");
  EXPECT_EQ(cut(5, 5, 8), "[CLS] , , [SEP]|. . . [SEP]");
  EXPECT_EQ(cut(6, 5, 8), "[CLS] , , , [SEP]|. . [SEP]");
  EXPECT_EQ(cut(1, 9, 8), "[CLS] , [SEP]|. . . . [SEP]");
  EXPECT_EQ(cut(9, 2, 8), "[CLS] , , , [SEP]|. . [SEP]");
  EXPECT_EQ(cut(9, 0, 5), "[CLS] , , [SEP]|[SEP]");
  EXPECT_EQ(cut(2, 2, 3), "[CLS] [SEP]|[SEP]");
  EXPECT_EQ(spell(tokenizer, tokenizer.encode("a b c", std::nullopt, {4}).ids), "[CLS] a b [SEP]");
  EXPECT_THAT(input_error([&] { cut(1, 1, 2); }), HasSubstr("--max-length 2"));
}

TEST(Tokenizer, DecodesToReadableText) {
  const Tokenizer tokenizer = test::tokenizer_of(kTokens);
  for (const std::string text : {"unaffable, don't (a b).", "中文。中a文"}) {
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text, std::nullopt, {}).ids), text);
  }
}

TEST(Tokenizer, KeepsOffsetsInOrderOnRandomBytes) {
  const Tokenizer tokenizer = test::tokenizer_of(kTokens);
  for (int trial = 0; trial < 2000; ++trial) {
    const Random random = Random(2)(trial);
    std::string text;
    for (int i = 0; i < 12; ++i)
      text += i % 2 == 0 ? kTokens.substr(random.below(kTokens.size(), i), 3)
                         : std::string(1, static_cast<char>(random.bits(i)));
    std::vector<int32_t> ids;
    std::vector<Span> offsets;
    tokenizer.split(text, ids, &offsets);
    ASSERT_EQ(offsets.size(), ids.size());
    ASSERT_TRUE(std::ranges::is_sorted(offsets, {}, &Span::start));
    for (const Span span : offsets) ASSERT_TRUE(span.start < span.end && span.end <= std::ssize(text));
  }
}

TEST(Tokenizer, MatchesThePublishedCases) {
  REQUIRE_SHARED_DATA();
  const Tokenizer tokenizer = load_tokenizer(test::shared_data("vocab/uncased"));
  const Json models = read_json(test::shared_data("tokenizer/tokenizer_tests.json"));
  for (const char* model : {"bert-base-uncased", "google-bert/bert-base-uncased"}) {
    ASSERT_EQ(models.at(model).size(), 18);
    for (const Json& example : models.at(model)) {
      const auto text = example["input"].get<std::string>();
      EXPECT_EQ(tokenizer.encode(text, std::nullopt, {}).ids,
                example["encoded"]["input_ids"].get<std::vector<int32_t>>())
          << text;
    }
  }
}

TEST(TokenizerFiles, GooglesVocabulariesShowTheirCasing) {
  REQUIRE_SHARED_DATA();
  EXPECT_TRUE(load_tokenizer(test::shared_data("vocab/uncased")).lower_case());
  EXPECT_FALSE(load_tokenizer(test::shared_data("vocab/cased")).lower_case());
  const Tokenizer chinese = load_tokenizer(test::shared_data("vocab/chinese"));
  EXPECT_TRUE(chinese.lower_case());
  EXPECT_EQ(chinese.size(), 21128);
  EXPECT_EQ(chinese.token(343), "\u2028");
}

TEST(TokenizerFiles, TheFlagOverrulesTheSettingsAndTheyTheVocabulary) {
  const test::Scratch folder;
  folder.write("vocab.txt", test::vocab_txt(kTokens));
  const Tokenizer inferred = load_tokenizer(folder.path());
  EXPECT_EQ(pieces(inferred, "Café"), "Café:0-4");
  folder.write("tokenizer_config.json",
               R"({"do_lower_case": true, "strip_accents": false, "tokenize_chinese_chars": false})");
  EXPECT_EQ(pieces(load_tokenizer(folder.path()), "Café 中文"), "café:0-4 [UNK]:5-7");
  EXPECT_EQ(pieces(load_tokenizer(folder.path(), false), "Café"), "Café:0-4");
  EXPECT_NE(load_tokenizer(folder.path()).digest(), inferred.digest());
}

TEST(TokenizerFiles, MayComeFromWindowsAndLackMaskAndPad) {
  const test::Scratch folder;
  folder.write("vocab.txt", "\xEF\xBB\xBF[UNK]\r\n[CLS]\r\n[SEP]\r\na\r\n\r\nb");
  const Tokenizer tokenizer = load_tokenizer(folder.path());
  EXPECT_THAT(tokenizer.encode("a b c", std::nullopt, {}).ids, ElementsAre(1, 3, 5, 0, 2));
  EXPECT_FALSE(tokenizer.mask_id() || tokenizer.pad_id());
}

Json tokenizer_json() {
  return Json::parse(R"({
    "added_tokens": [{"id": 7, "content": "Covid", "normalized": true, "special": false},
                     {"id": 8, "content": "<l>", "lstrip": true, "normalized": false, "special": false},
                     {"id": 9, "content": "solo", "single_word": true, "normalized": true, "special": false},
                     {"id": 10, "content": "<e1>", "normalized": false, "special": true}],
    "normalizer": {"type": "BertNormalizer", "lowercase": true, "strip_accents": null},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"type": "WordPiece", "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "b": 6, "a": 4, "Z": 5}}})");
}

TEST(TokenizerFiles, TokenizerJsonAloneServesAndSurvivesSaving) {
  const test::Scratch folder, saved;
  write_json(folder.path() / "tokenizer.json", tokenizer_json());
  const Tokenizer tokenizer = load_tokenizer(folder.path());
  tokenizer.save(saved.path(), 64);
  for (const Tokenizer& each : {tokenizer, load_tokenizer(saved.path())}) {
    EXPECT_EQ(pieces(each, "aCOVIDb  <l> asolo solo<e1>"),
              "a:0-1 Covid:1-6 b:6-7 <l>:7-12 [UNK]:13-18 solo:19-23 <e1>:23-27");
    EXPECT_THAT(each.encode("b <e1> solo", std::nullopt, {}).ids, ElementsAre(1, 6, 10, 9, 2));
    EXPECT_TRUE(each.is_special(10) && !each.is_special(9));
    EXPECT_EQ(each.digest(), tokenizer.digest());
  }
}

TEST(TokenizerFiles, TwoVocabulariesThatDifferGetAWarning) {
  const test::Scratch folder;
  write_json(folder.path() / "tokenizer.json", tokenizer_json());
  const auto notes = [&](const std::string& vocabulary) {
    folder.write("vocab.txt", vocabulary);
    testing::internal::CaptureStderr();
    Tokenizer::load(*open_model(folder.path(), Log()), std::nullopt, Log(Log::Style::plain));
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(notes("[UNK]\n[CLS]\n[SEP]\na\na\nZ\nb\n"), "");
  EXPECT_THAT(notes("[UNK]\n[CLS]\n[SEP]\na\na\nY\nb\n"), HasSubstr("vocab.txt:6: tokenizer.json has \"Z\""));
}

TEST(TokenizerFiles, OlderFilesOfAddedAndSpecialTokensAreRead) {
  const test::Scratch folder;
  folder.write("vocab.txt", "<unk>\n[CLS]\n[SEP]\na\n");
  folder.write("added_tokens.json", R"({"<E>": 5, "covid": 4})");
  folder.write("special_tokens_map.json",
               R"({"unk_token": {"content": "<unk>"}, "additional_special_tokens": ["<E>"]})");
  EXPECT_THAT(load_tokenizer(folder.path()).encode("Covid <E> <e>", std::nullopt, {}).ids,
              ElementsAre(1, 4, 5, 0, 0, 0, 2));
}

TEST(TokenizerFiles, OfAnotherKindOrDamagedAreRefused) {
  const auto error = [](const std::map<std::string, std::string>& files) {
    const test::Scratch folder;
    for (const auto& [name, text] : files) folder.write(name, text);
    return input_error([&] { load_tokenizer(folder.path()); });
  };
  Json far_id = tokenizer_json();
  far_id["model"]["vocab"]["c"] = 4'000'000'000;
  EXPECT_THAT(error({}), HasSubstr("no vocabulary"));
  EXPECT_THAT(error({{"spiece.model", ""}}), HasSubstr("not a whole SentencePiece model"));
  EXPECT_THAT(error({{"tokenizer.json", R"({"model": {"type": "WordLevel", "vocab": {"a": 0}}})"}}),
              HasSubstr("\"WordLevel\" is not supported\nLockstep has: BPE, Unigram, WordPiece."));
  EXPECT_THAT(error({{"tokenizer.json", R"({"model": {"vocab": {"a)"}}), HasSubstr("not valid JSON"));
  EXPECT_THAT(error({{"tokenizer.json", far_id.dump()}}), HasSubstr("token \"c\" has no id"));
  EXPECT_THAT(error({{"tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})"}}),
              HasSubstr("BertJapaneseTokenizer"));
  EXPECT_THAT(error({{"vocab.txt", ""}}), HasSubstr("empty"));
  EXPECT_THAT(error({{"vocab.txt", "[UNK]\n[SEP]\n"}}), HasSubstr("no [CLS] token"));
  EXPECT_THAT(error({{"vocab.txt", "a\ncaf\xE9\n"}}), HasSubstr("vocab.txt:2: this is not UTF-8"));
  EXPECT_THAT(error({{"vocab.txt", test::vocab_txt("a")}, {"added_tokens.json", R"({"x": 99})"}}),
              HasSubstr("has the id 99"));
}

TEST(Lexicon, FindsTheLongestPrefixThatBruteForceFinds) {
  const auto word = [](Random random) {
    std::string text(1 + random.below(6, 0), ' ');
    for (size_t i = 0; i < text.size(); ++i) text[i] = "ab\xE4"[random.below(3, i + 1)];
    return text;
  };
  std::vector<Lexicon::Entry> entries(40);
  for (size_t i = 0; i < entries.size(); ++i) entries[i].text = word(Random(3)(i));
  const Lexicon lexicon(entries);
  for (int trial = 0; trial < 500; ++trial) {
    const std::string text = word(Random(4)(trial));
    std::string longest;
    for (const auto& entry : entries) {
      if (text.starts_with(entry.text) && entry.text.size() > longest.size()) longest = entry.text;
    }
    const Lexicon::Entry* found = lexicon.longest_prefix(text);
    EXPECT_EQ(found != nullptr ? found->text : "", longest);
  }
}

}  // namespace
}  // namespace lockstep
