// What the tasks need of tokenizers other than BERT's. tests/end_to_end/test_tokenizers.py holds ids to the peer's.

#include <gmock/gmock.h>

#include "io/json.h"
#include "support/environment.h"
#include "text/corpus/corpus.h"
#include "text/tagging/windows.h"
#include "tokenizers.h"

namespace lockstep {
namespace {

using test::input_error;
using test::spell;
using testing::ElementsAre;
using testing::HasSubstr;

/// RoBERTa's stages. "å", "¤" and "©" are the three bytes of 天, and "Ċ" is a line feed.
Json byte_level_json() {
  return Json::parse(R"({
    "added_tokens": [{"id": 0, "content": "<s>", "special": true}, {"id": 1, "content": "</s>", "special": true}],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}, "decoder": {"type": "ByteLevel"},
    "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1], "add_prefix_space": false},
    "model": {"type": "BPE", "merges": ["Ġ a", "a a", "å ¤"], "vocab": {"<s>": 0, "</s>": 1, "Ġ": 2, "a": 3, "b": 4,
              ",": 5, "Ċ": 6, "å": 7, "¤": 8, "©": 9, "Ġa": 10, "aa": 11, "å¤": 12}}})");
}

/// T5's, which puts nothing ahead of a text.
Json unigram_json() {
  return Json::parse(R"({
    "added_tokens": [{"id": 1, "content": "</s>", "special": true}],
    "pre_tokenizer": {"type": "Metaspace"}, "decoder": {"type": "Metaspace"},
    "post_processor": {"type": "TemplateProcessing", "special_tokens": {"</s>": {"ids": [1]}},
      "single": [{"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "</s>"}}],
      "pair": [{"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "</s>"}}, {"Sequence": {"id": "B"}}]},
    "model": {"type": "Unigram", "unk_id": 0,
              "vocab": [["<unk>", 0], ["</s>", 0], ["▁", -1], ["▁a", -1], ["a", -2], ["b", -2], [",", -2], ["天", -2]]}})");
}

Tokenizer pipeline_of(const Json& file) {
  const test::Scratch folder;
  write_json(folder.path() / "tokenizer.json", file);
  return test::load_tokenizer(folder.path());
}

Json with_pattern(const std::string& expression) {
  Json file = unigram_json();
  file["pre_tokenizer"] = {{"type", "Split"}, {"pattern", {{"Regex", expression}}}};
  return file;
}

/// "pieces=text" for each unit.
std::vector<std::string> units_of(const TaggedSentence& given, const Tokenizer& tokenizer, TagUnit unit) {
  const AlignedSentence sentence = align(given, tokenizer, unit);
  std::vector<std::string> units;
  for (int32_t i = 0; i < sentence.size(); ++i) {
    const std::span ids = std::span(sentence.ids).first(sentence.offsets[i + 1]).subspan(sentence.offsets[i]);
    const std::string_view text = entity_texts(sentence.text, sentence.in_text({{i, i + 1}}))[0];
    units.push_back(fmt::format("{}={}", spell(tokenizer, ids), text));
  }
  return units;
}

TEST(Pipeline, WordsThatComeSplitAreSpelledAsInAText) {
  const TaggedSentence words{.split = true, .words = {"ab", "b"}, .tags = {{}, {}}};
  EXPECT_THAT(units_of(words, pipeline_of(byte_level_json()), TagUnit::word), ElementsAre("Ġa b=ab", "Ġ b=b"));
  EXPECT_THAT(units_of(words, pipeline_of(unigram_json()), TagUnit::word), ElementsAre("▁a b=ab", "▁ b=b"));
  const TaggedSentence characters{.split = true, .words = {"天", "a"}, .tags = {{}, {}}};
  EXPECT_THAT(units_of(characters, pipeline_of(unigram_json()), TagUnit::character), ElementsAre("天=天", "a=a"));
  EXPECT_THAT(units_of({.text = "天a"}, pipeline_of(unigram_json()), TagUnit::character), ElementsAre("天=天", "a=a"));
}

TEST(Pipeline, AUnitHasNoWhiteSpaceAndNoPartOfACharacter) {
  EXPECT_THAT(units_of({.text = "ab b,\n天天 "}, pipeline_of(byte_level_json()).with_prefix_space(), TagUnit::word),
              ElementsAre("Ġa b=ab", "Ġ b=b", ", Ċ=,", "å¤ ©=天", "å¤ ©=天"));
  EXPECT_THAT(units_of({.text = "b ab天"}, pipeline_of(unigram_json()), TagUnit::piece),
              ElementsAre("▁ b=b", "▁a=a", "b=b", "天=天"));
}

TEST(Pipeline, AnEntityWithinAWordGetsNoSpaceAheadOfIt) {
  const TaggedSentence sentence{.text = "b aa", .entities = {{2, 3, "x"}, {3, 4, "y"}}};
  EXPECT_THAT(units_of(sentence, pipeline_of(unigram_json()), TagUnit::word), ElementsAre("▁ b=b", "▁a=a", "a=a"));
}

TEST(Pipeline, WindowsTakeTheTemplatesFrame) {
  const Tokenizer tokenizer = pipeline_of(unigram_json());
  const Windows windows = cut_into_windows(align({.text = "a a a"}, tokenizer, TagUnit::word), tokenizer, 3);
  EXPECT_THAT(windows.ids, ElementsAre(ElementsAre(3, 3, 1), ElementsAre(3, 1)));
  EXPECT_THAT(windows.rows, ElementsAre(0, 1, 3));
}

TEST(Pipeline, ACorpusHasWordsAndSpacesBetweenItsLines) {
  const test::Scratch scratch;
  test::Environment environment;
  environment.set("LOCKSTEP_CACHE", scratch.path() / "cache");
  const auto words = [&](const Json& file, const std::string& text, int length) {
    const Tokenizer tokenizer = pipeline_of(file);
    const Corpus corpus({scratch.write("corpus", text)}, tokenizer, {.max_length = length}, Log());
    const std::vector<bool> starts = corpus.word_starts(0);
    std::string shown;
    for (size_t i = 0; const int32_t id : corpus.sequence(0))
      (shown += starts.at(i++) ? " " : "") += tokenizer.token(id);
    return shown;
  };
  EXPECT_EQ(words(byte_level_json(), "ab,b\nab b\n\n天天", 15), " <s> ab , b Ġab Ġb </s> å¤© å¤© </s>");
  EXPECT_EQ(words(unigram_json(), "ab 天天 天天 天 b", 13), " ▁ab ▁天天 ▁天天 ▁天 ▁b </s>");
}

TEST(Pipeline, DecodesToItsTextAndSurvivesSaving) {
  for (const Json& file : {byte_level_json(), unigram_json()}) {
    const test::Scratch saved;
    const Tokenizer tokenizer = pipeline_of(file);
    tokenizer.save(saved.path(), 8);
    const Tokenizer again = test::load_tokenizer(saved.path());
    EXPECT_EQ(again.digest(), tokenizer.digest());
    EXPECT_EQ(again.decode(tokenizer.encode("ab, 天 a", std::nullopt, {}).ids), "ab, 天 a");
    const Tokenizer lower = test::load_tokenizer(saved.path(), true);
    EXPECT_EQ(lower.decode(lower.encode("A B", std::nullopt, {}).ids), "a b");
  }
  EXPECT_EQ(pipeline_of(byte_level_json()).decode(std::vector{12, 3}), "\uFFFDa");
}

TEST(Pipeline, AMegabyteWithoutASpaceIsOneMoreText) {
  const std::string text(1 << 20, 'a');
  EXPECT_EQ(pipeline_of(byte_level_json()).count(text), text.size() / 2);
  EXPECT_EQ(pipeline_of(unigram_json()).count(text), text.size());
}

TEST(Pipeline, AHostilePatternRunsOutOfSteps) {
  // Exponential, quadratic over the places to start from, and quadratic within one try.
  for (const char* expression : {"(a+)+[bc]", "a*[bc]", "(?:(?=a*+[bc])|a)*[bc]"}) {
    EXPECT_THAT(input_error([&] { pipeline_of(with_pattern(expression)).count(std::string(20'000, 'a')); }),
                HasSubstr("takes too long"))
        << expression;
  }
  Json doubling = unigram_json();
  const Json step = {{"type", "Replace"}, {"pattern", {{"String", "a"}}}, {"content", "aaaa"}};
  doubling["normalizer"] = {{"type", "Sequence"}, {"normalizers", std::vector(30, step)}};
  EXPECT_THAT(input_error([&] { pipeline_of(doubling).count("a"); }), HasSubstr("makes a text longer"));
}

TEST(Pipeline, WhatWouldBeMisreadIsRefusedByName) {
  const auto error = [](const std::string& pointer, const Json& value) {
    Json file = byte_level_json();
    file[Json::json_pointer(pointer)] = value;
    return input_error([&] { pipeline_of(file); });
  };
  EXPECT_THAT(error("/normalizer/type", "Nmt"), HasSubstr("normalizer \"Nmt\" is not supported\nLockstep has: BertN"));
  EXPECT_THAT(error("/decoder/type", "CTC"), HasSubstr("decoder \"CTC\" is not supported"));
  EXPECT_THAT(error("/post_processor/type", "New"), HasSubstr("post-processor \"New\" is not supported"));
  EXPECT_THAT(error("/post_processor/sep/1", 13), HasSubstr("not in the vocabulary of 13"));
  EXPECT_THAT(error("/model/end_of_word_suffix", "</w>"), HasSubstr("end_of_word_suffix"));
  EXPECT_THAT(error("/model/dropout", 0.1), HasSubstr("dropout"));
  EXPECT_THAT(error("/model/merges/0", "a b"), HasSubstr("merge 1 makes \"ab\""));
  EXPECT_THAT(error("/normalizer", {{"type", "Precompiled"}, {"precompiled_charsmap", "/////w=="}}),
              HasSubstr("damaged"));
  Json third_segment = unigram_json();
  third_segment["post_processor"]["pair"][2]["Sequence"]["type_id"] = 2;
  EXPECT_THAT(input_error([&] { pipeline_of(third_segment); }), HasSubstr("template for a pair is not supported"));
  for (const char* expression : {"\\h", "[a&&b]", "a{1,2}+", "(?m:.)", "(a)\\1", "(*ACCEPT)"})
    EXPECT_THAT(input_error([&] { pipeline_of(with_pattern(expression)); }),
                HasSubstr("is not supported in the pattern"));
}

}  // namespace
}  // namespace lockstep
