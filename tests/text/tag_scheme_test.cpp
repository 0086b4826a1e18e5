#include "text/tagging/tag_scheme.h"

#include <gmock/gmock.h>

#include <iterator>
#include <sstream>

#include "io/json.h"
#include "io/line_reader.h"
#include "support/files.h"
#include "text/metrics/entity_counts.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using Names = std::vector<std::string>;

std::vector<Tag> tags_of(const Names& names) {
  std::vector<Tag> tags;
  for (const std::string& name : names) tags.push_back(parse_tag(name).value());
  return tags;
}

Names words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// The same four entities in each scheme.
const std::vector<Entity> kEntities{{0, 3, "a"}, {3, 4, "a"}, {4, 6, "b"}, {7, 8, "b"}};
const std::vector<std::pair<TagScheme, std::string>> kSpellings{{TagScheme::bio, "B-a I-a I-a B-a B-b I-b O B-b"},
                                                                {TagScheme::iob1, "I-a I-a I-a B-a I-b I-b O I-b"},
                                                                {TagScheme::bioes, "B-a I-a E-a S-a B-b E-b O S-b"},
                                                                {TagScheme::bmes, "B-a M-a E-a S-a B-b E-b O S-b"},
                                                                {TagScheme::bilou, "B-a I-a L-a U-a B-b L-b O U-b"}};

TEST(TagScheme, EachSchemeIsDetectedReadAndWritten) {
  for (const auto& [scheme, spelling] : kSpellings) {
    SCOPED_TRACE(spelling);
    const std::vector<TaggedSentence> sentences{{.tags = tags_of(words_of(spelling))}};
    EXPECT_EQ(detect_scheme(sentences), scheme);
    EXPECT_EQ(parse_scheme(scheme_name(scheme)), scheme);
    EXPECT_EQ(entities_of(sentences.front().tags), kEntities);
    const TagSet set(scheme, Names{"a", "b"});
    Names written;
    for (const int32_t id : set.encode(kEntities, 8)) written.push_back(set.names()[id]);
    EXPECT_EQ(written, words_of(spelling));
  }
}

TEST(TagScheme, AStrayInsideTagDoesNotMakeIob1) {
  EXPECT_EQ(detect_scheme(std::vector<TaggedSentence>{{.tags = tags_of(words_of("B-a O I-a"))}}), TagScheme::bio);
}

TEST(TagScheme, ASequenceIsLegalJustWhenItEncodesItsOwnEntities) {
  for (const auto& [scheme, spelling] : kSpellings) {
    const TagSet set(scheme, Names{"a", "b"});
    const int32_t n = set.size();
    for (int32_t code = 0; code < n * n * n; ++code) {
      const std::vector<int32_t> ids{code % n, code / n % n, code / n / n};
      const bool legal = set.can_start(ids[0]) && set.can_follow(ids[0], ids[1]) && set.can_follow(ids[1], ids[2]) &&
                         set.can_end(ids[2]);
      ASSERT_EQ(legal, set.encode(set.decode(ids), 3) == ids) << scheme_name(scheme) << ' ' << code;
    }
  }
}

TEST(TagScheme, ASavedModelKeepsItsOrder) {
  const TagSet set = TagSet::from_names(Names{"B-PER", "O", "I-PER", "B-LOC"}, std::nullopt, "config.json");
  EXPECT_EQ(set.scheme(), TagScheme::bio);
  EXPECT_THAT(set.types(), ElementsAre("PER", "LOC"));
  EXPECT_THAT(set.encode({{1, 3, "PER"}}, 3), ElementsAre(1, 0, 2));
  EXPECT_THAT(test::input_error([] { TagSet::from_names(Names{"LABEL_0"}, std::nullopt, "config.json"); }),
              testing::HasSubstr("config.json: \"LABEL_0\""));
}

TEST(TagScheme, TheLongerOfTwoOverlappingEntitiesStays) {
  EXPECT_THAT(without_overlaps({{0, 2, "a"}, {1, 4, "b"}, {2, 3, "c"}, {4, 6, "a"}, {5, 7, "b"}}),
              ElementsAre(Entity{1, 4, "b"}, Entity{4, 6, "a"}));
}

void expect_scores(const EntityScores& scores, const Json& recorded) {
  EXPECT_NEAR(scores.precision, recorded["precision"].get<double>(), 1e-12);
  EXPECT_NEAR(scores.recall, recorded["recall"].get<double>(), 1e-12);
  EXPECT_NEAR(scores.f1, recorded["f1-score"].get<double>(), 1e-12);
  EXPECT_EQ(scores.support, recorded["support"].get<int64_t>());
}

TEST(EntityCounts, SummedOverWorkersMatchSeqeval) {
  LineReader reader(test::test_data("seqeval.jsonl"), Detect::from_start);
  while (const auto line = reader.next()) {
    const Json recorded = parse_json(*line, reader.where());
    std::vector<EntityCounts> workers(2, EntityCounts({"a", "b-c"}));
    for (size_t i = 0; i < recorded["gold"].size(); ++i) {
      std::vector<Entity> expected;
      for (const Json& each : recorded["entities"][i])
        expected.push_back({each[1], each[2].get<int32_t>() + 1, each[0]});
      const std::vector<Entity> gold = entities_of(tags_of(recorded["gold"][i].get<Names>()));
      EXPECT_EQ(gold, expected);
      workers[i % 2].add(gold, entities_of(tags_of(recorded["found"][i].get<Names>())));
    }
    std::ranges::transform(workers[0].counts(), workers[1].counts(), workers[0].counts().begin(), std::plus());
    expect_scores(workers[0].overall(), recorded["scores"]["micro avg"]);
    expect_scores(workers[0].of_type(0), recorded["scores"]["a"]);
    expect_scores(workers[0].of_type(1), recorded["scores"]["b-c"]);
  }
  EXPECT_EQ(reader.line_number(), 2);
}

TEST(EntityCounts, NothingToCountScoresZero) { EXPECT_EQ(EntityCounts({"a"}).overall().f1, 0); }

}  // namespace
}  // namespace lockstep
