#include "text/tagging/alignment.h"

#include <gmock/gmock.h>

#include "base/random.h"
#include "support/files.h"
#include "text/tagging/tag_scheme.h"
#include "text/tagging/windows.h"
#include "text/tokenizers.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

Tokenizer small() { return test::tokenizer_of("cafe play ##ing ##s in rome 北 京 20 ##08 2 0 8 ᄒ ##ᅡ ##ᆫ"); }

std::vector<std::string> pieces_of(const AlignedSentence& sentence, const Tokenizer& tokenizer) {
  std::vector<std::string> units(sentence.size());
  for (int32_t unit = 0; unit < sentence.size(); ++unit) {
    for (int32_t i = sentence.offsets[unit]; i < sentence.offsets[unit + 1]; ++i)
      units[unit] += tokenizer.token(sentence.ids[i]);
  }
  return units;
}

TEST(Alignment, AWordWithNoPiecesKeepsItsPlace) {
  const Tokenizer tokenizer = small();
  const AlignedSentence sentence =
      align({.split = true, .words = {"playing", "\u200B", "Rome"}, .tags = {{}, {}, {'B', "LOC"}}}, tokenizer,
            TagUnit::word);
  EXPECT_THAT(pieces_of(sentence, tokenizer), ElementsAre("play##ing", "[UNK]", "rome"));
  EXPECT_THAT(sentence.entities, ElementsAre(Entity{2, 3, "LOC"}));
  EXPECT_THAT(entity_texts(sentence.text, sentence.gold), ElementsAre("Rome"));
}

TEST(Alignment, SpansSliceTheOriginalText) {
  const TaggedSentence tagged{.text = "😀 Cafe\u0301  in  北京 Café 한",
                              .entities = {{2, 7, "a"}, {13, 15, "b"}, {16, 20, "a"}, {21, 22, "c"}}};
  for (const TagUnit unit : {TagUnit::word, TagUnit::piece, TagUnit::character}) {
    const AlignedSentence sentence = align(tagged, small(), unit);
    EXPECT_EQ(sentence.in_text(sentence.entities), tagged.entities);
    EXPECT_THAT(entity_texts(sentence.text, sentence.gold), ElementsAre("Cafe\u0301", "北京", "Café", "한"));
    EXPECT_EQ(parse_unit(unit_name(unit)), unit);
  }
}

TEST(Alignment, TheUnitDecidesWhatGetsATag) {
  const Tokenizer tokenizer = small();
  const auto units = [&](TagUnit unit) { return pieces_of(align({.text = "北 2008"}, tokenizer, unit), tokenizer); };
  EXPECT_THAT(units(TagUnit::word), ElementsAre("北", "20##08"));
  EXPECT_THAT(units(TagUnit::piece), ElementsAre("北", "20", "##08"));
  EXPECT_THAT(units(TagUnit::character), ElementsAre("北", "2", "0", "0", "8"));
  EXPECT_EQ(detect_unit(std::vector<TaggedSentence>{{.split = true, .words = {"北", "2"}}}), TagUnit::character);
  EXPECT_EQ(detect_unit(std::vector<TaggedSentence>{{.split = true, .words = {"北京", "2"}}}), TagUnit::word);
  EXPECT_EQ(detect_unit(std::vector<TaggedSentence>{{.text = "北京"}}), TagUnit::piece);
}

TEST(Alignment, ABoundaryWithinAWordLosesNoEntity) {
  const auto found = [](const TaggedSentence& tagged) {
    const AlignedSentence sentence = align(tagged, small(), TagUnit::piece);
    return sentence.in_text(sentence.entities);
  };
  EXPECT_THAT(found({.text = "plays", .entities = {{0, 4, "a"}}}), ElementsAre(Entity{0, 4, "a"}));
  EXPECT_THAT(found({.text = "plays", .entities = {{1, 3, "a"}}}), ElementsAre(Entity{0, 4, "a"}));
  for (const TaggedSentence& tagged : {TaggedSentence{.text = "rome", .entities = {{0, 2, "a"}, {2, 4, "b"}}},
                                       TaggedSentence{.text = "in \u200B rome", .entities = {{3, 4, "a"}}}}) {
    EXPECT_EQ(found(tagged), tagged.entities);
  }
}

TaggedSentence random_sentence(Random random) {
  const std::vector<std::string> parts{"play", "s",  "s",      "ing",    " ",  " ", "北",
                                       "é",    "😀", "\u200B", "\u0301", "한", "."};
  TaggedSentence sentence;
  for (uint64_t i = 1 + random.below(60, 0); i > 0; --i) sentence.text += parts[random.below(parts.size(), i)];
  const auto length = std::ranges::count_if(sentence.text, [](char byte) { return (byte & 0xC0) != 0x80; });
  for (int32_t start = 0, end = 0;; start = end) {
    start += static_cast<int32_t>(random("gap").below(6, start));
    end = start + 1 + static_cast<int32_t>(random("length").below(15, start));
    if (end > length) return sentence;
    sentence.entities.push_back({start, end, start % 2 == 0 ? "a" : "b"});
  }
}

TEST(Alignment, RandomSpansAllSurviveAsTags) {
  const Tokenizer tokenizer = small();
  const TagSet tags(TagScheme::bio, std::vector<std::string>{"a", "b"});
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const TaggedSentence tagged = random_sentence(Random(seed));
    const AlignedSentence sentence = align(tagged, tokenizer, static_cast<TagUnit>(seed % 3));
    ASSERT_EQ(tags.decode(tags.encode(sentence.entities, sentence.size())).size(), tagged.entities.size()) << seed;
  }
}

TEST(Windows, EachUnitIsReadAtItsFirstPiece) {
  const Tokenizer tokenizer = small();
  for (uint64_t seed = 0; seed < 300; ++seed) {
    AlignedSentence sentence = align(random_sentence(Random(seed)), tokenizer, TagUnit::word);
    for (size_t i = 0; i < sentence.ids.size(); ++i) sentence.ids[i] = 1000 + static_cast<int32_t>(i);
    const size_t max_length = 3 + (seed % 20);
    const Windows windows = cut_into_windows(sentence, tokenizer, static_cast<int>(max_length));
    std::vector<int32_t> packed;
    for (const std::vector<int32_t>& ids : windows.ids) {
      ASSERT_LE(ids.size(), max_length);
      ASSERT_EQ(ids.front(), tokenizer.frame().opening[0]);
      ASSERT_EQ(ids.back(), tokenizer.end_id());
      packed.insert(packed.end(), ids.begin(), ids.end());
    }
    for (int32_t unit = 0; unit < sentence.size(); ++unit)
      ASSERT_EQ(packed.at(windows.rows.at(unit)), 1000 + sentence.offsets[unit]);
  }
}

TEST(Windows, AUnitIsReadWhereItHasMostContext) {
  const Tokenizer tokenizer = small();
  const AlignedSentence sentence =
      align({.split = true, .words = std::vector<std::string>(14, "in")}, tokenizer, TagUnit::word);
  const Windows windows = cut_into_windows(sentence, tokenizer, 10);  // Words 0 to 7, and 6 to 13.
  EXPECT_THAT(windows.rows, ElementsAre(1, 2, 3, 4, 5, 6, 7, 12, 13, 14, 15, 16, 17, 18));
  EXPECT_EQ(cut_into_windows(sentence, tokenizer, 16).ids.size(), 1);
}

TEST(Windows, DividingKeepsEveryUnitAndEntityOnce) {
  const Tokenizer tokenizer = small();
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const AlignedSentence sentence = align(random_sentence(Random(seed)), tokenizer, TagUnit::piece);
    const int max_length = 3 + static_cast<int>(seed % 20);
    std::vector<int32_t> ids;
    std::vector<Entity> entities;
    for (const AlignedSentence& part : divide_for_training(sentence, tokenizer, max_length)) {
      ids.insert(ids.end(), part.ids.begin(), part.ids.end());
      for (const Entity& entity : part.in_text(part.entities)) entities.push_back(entity);
      const bool indivisible = part.size() == 1 || (part.entities.size() == 1 &&
                                                    part.entities[0].end - part.entities[0].start == part.size());
      ASSERT_TRUE(std::ssize(part.ids) + 2 <= max_length || indivisible) << seed;
    }
    ASSERT_EQ(ids, sentence.ids);
    ASSERT_EQ(entities, sentence.in_text(sentence.entities));
  }
}

}  // namespace
}  // namespace lockstep
