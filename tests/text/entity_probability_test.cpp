#include "text/tagging/entity_probability.h"

#include <gtest/gtest.h>

#include <map>

#include "base/random.h"

namespace lockstep {
namespace {

TEST(EntityProbability, EqualsTheSumOverAllSequencesThatHoldTheEntity) {
  constexpr int32_t kLength = 4;
  for (const TagScheme scheme : {TagScheme::bio, TagScheme::bioes}) {
    const TagSet tags(scheme, std::vector<std::string>{"a", "b"});
    const Random random(static_cast<uint64_t>(scheme));
    std::map<std::array<int32_t, 2>, double> singles;
    std::map<std::array<int32_t, 3>, double> pairs;
    std::map<Entity, double> expected;
    double total = 0;
    for (std::vector<int32_t> path(kLength + 1); path.back() == 0;) {
      double weight = 1;
      for (int32_t i = 1; i < kLength; ++i)
        weight *= 1.0 + static_cast<double>(random(i)(path[i - 1]).below(9, path[i]));
      total += weight;
      for (int32_t i = 0; i < kLength; ++i) singles[{i, path[i]}] += weight;
      for (int32_t i = 1; i < kLength; ++i) pairs[{i, path[i - 1], path[i]}] += weight;
      for (const Entity& entity : tags.decode(std::span(path).first(kLength))) expected[entity] += weight;
      for (int32_t i = 0; ++path[i] == tags.size(); ++i) path[i] = 0;
    }
    const TagPosterior posterior{
        .length = kLength,
        .marginal = [&](int32_t step, int32_t tag) { return singles.at({step, tag}) / total; },
        .before = [&](int32_t step, int32_t from,
                      int32_t tag) { return pairs.at({step, from, tag}) / singles.at({step, tag}); }};
    EXPECT_EQ(expected.size(), 2 * 10);
    for (const auto& [entity, weight] : expected)
      EXPECT_NEAR(entity_probability(entity, tags, posterior), weight / total, 1e-12);
  }
}

TEST(TagSet, AnyTypeSurvivesItsTagsNames) {
  const std::vector<std::string> pieces{",", "|",  " ",  "B-", "O",   "_",  "-",
                                        "é", "\"", "\n", "=",  "I-x", "人", "Person"};
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const Random random(seed);
    std::vector<std::string> types{"Person, real", ""};
    for (uint64_t i = 1 + random.below(4, 0); i > 0; --i) types[1] += pieces[random.below(pieces.size(), i)];
    const TagSet saved(static_cast<TagScheme>(seed % 5), types);
    ASSERT_EQ(TagSet::from_names(saved.names(), saved.scheme(), "id2label").types(), types);
  }
}

}  // namespace
}  // namespace lockstep
