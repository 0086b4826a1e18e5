#include "report/verdict.h"

#include <gmock/gmock.h>

namespace lockstep {
namespace {

using Kind = Review::Kind;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

/// For one label an example, `examples` is the sum of the cells.
Verdict verdict_on(const Review::Confusion& cells, Kind kind = Kind::classes, int64_t examples = 0) {
  Review review(kind);
  int64_t sum = 0;
  for (const auto& [names, count] : cells) {
    for (int64_t i = 0; i < count; ++i, ++sum) review.count(names.first, names.second);
  }
  return judge_model({{"count", examples > 0 ? examples : sum}}, review);
}

Verdict binary(int64_t right_a, int64_t a_as_b, int64_t b_as_a, int64_t right_b) {
  return verdict_on({{{"a", "a"}, right_a}, {{"a", "b"}, a_as_b}, {{"b", "a"}, b_as_a}, {{"b", "b"}, right_b}});
}

TEST(Verdict, AGoodModelStandsBesideTheMajorityClassWithNoWarning) {
  const Verdict verdict = binary(55, 5, 5, 35);
  EXPECT_EQ(verdict.baseline, "accuracy 0.9000, against 0.6000 for always answering the majority class, \"a\"");
  EXPECT_THAT(verdict.warnings, IsEmpty());
  EXPECT_THAT(binary(2, 0, 0, 2).warnings, IsEmpty());
}

TEST(Verdict, AlwaysAnsweringTheMajorityClassGetsBothWarnings) {
  EXPECT_THAT(binary(95, 0, 5, 0).warnings,
              ElementsAre(HasSubstr("no better than always answering the majority class\n"),
                          AllOf(HasSubstr("never predicted: \"b\""), HasSubstr("--class-weights"))));
}

TEST(Verdict, ALeadThatCoinFlipsWouldGiveIsNoBetter) {
  EXPECT_THAT(binary(53, 47, 46, 54).warnings, ElementsAre(HasSubstr("beyond what chance gives on 200 examples")));
  EXPECT_THAT(binary(5300, 4700, 4600, 5400).warnings, IsEmpty());
}

TEST(Verdict, FindingARareClassMakesUpForLessAccuracy) {
  EXPECT_THAT(binary(880, 70, 5, 45).warnings, IsEmpty());
  EXPECT_THAT(binary(949, 1, 47, 3).warnings, ElementsAre(HasSubstr("no better")));
}

TEST(Verdict, DataOfOneClassHasNoBaseline) {
  const Verdict verdict = binary(7, 1, 0, 0);
  EXPECT_EQ(verdict.baseline, "");
  EXPECT_THAT(verdict.warnings, IsEmpty());
}

TEST(Verdict, SeveralLabelsStandBesideTheCommonest) {
  // Answering x to all 10 examples gets 6 right, of 10 given and 10 true.
  const Verdict verdict = verdict_on({{{"x", "x"}, 2}, {{"x", ""}, 4}, {{"y", ""}, 4}}, Kind::labels, 10);
  EXPECT_EQ(verdict.baseline, "f1 0.3333, against 0.6000 for always answering the commonest label, \"x\"");
  EXPECT_THAT(verdict.warnings, ElementsAre(HasSubstr("no better"), HasSubstr("--threshold")));
}

TEST(Verdict, ATaggerIsWarnedOfWhatItNeverFinds) {
  EXPECT_THAT(verdict_on({{{"PER", "PER"}, 9}, {{"LOC", "PER"}, 2}}, Kind::entities).warnings,
              ElementsAre(HasSubstr("1 entity type in the data is never predicted: \"LOC\"")));
  EXPECT_THAT(verdict_on({{{"PER", ""}, 9}, {{"", "PER"}, 2}}, Kind::entities).warnings,
              ElementsAre(HasSubstr("no better than finding no entity")));
}

TEST(Verdict, ARegressionStandsBesideTheMean) {
  const auto verdict = [](const Json& r2) {
    return judge_model({{"count", 100}, {"rmse", 6.0}, {"r2", r2}}, Review(Kind::values));
  };
  EXPECT_EQ(verdict(0.75).baseline, "rmse 6.0000, against 12.0000 for always answering the mean");
  EXPECT_THAT(verdict(0.75).warnings, IsEmpty());
  EXPECT_THAT(verdict(-3).warnings, ElementsAre(HasSubstr("no better than always answering the mean\n")));
  EXPECT_THAT(verdict(0.01).warnings, ElementsAre(HasSubstr("chance")));
  EXPECT_EQ(verdict(nullptr).baseline, "");
}

/// Of a run of 40 steps with these values at its last evaluations, 10 steps apart.
std::optional<std::string> rising(const std::vector<double>& values, const Criterion& criterion = {"accuracy"},
                                  int64_t examples = 500) {
  History history;
  int64_t step = 40 - (10 * std::ssize(values));
  for (const double value : values) {
    history.add({{"event", "eval"}, {"step", step += 10}, {"count", examples}, {criterion.name, value}});
  }
  return still_rising(history, criterion, 40, Kind::classes);
}

TEST(StillRising, AGainInTheLastQuarterIsWarnedOf) {
  EXPECT_THAT(rising({0.5, 0.6, 0.7, 0.8}),
              Optional(HasSubstr("accuracy went from 0.7000 at step 30 to 0.8000 at step 40")));
  EXPECT_THAT(rising({90, 70, 50, 45}, {"perplexity", true}), Optional(HasSubstr("--epochs")));
}

TEST(StillRising, APlateauARecoveryOrOneExampleIsNot) {
  EXPECT_FALSE(rising({0.5, 0.79, 0.8, 0.805}));
  EXPECT_FALSE(rising({0.5, 0.8, 0.7, 0.8}));
  EXPECT_FALSE(rising({0.5, 0.6, 0.7, 0.8}, {"accuracy"}, 10));
  EXPECT_FALSE(rising({0.5, 0.4, 0.3, 0.35}, {"loss", true}));
  EXPECT_FALSE(rising({0.8}));
}

}  // namespace
}  // namespace lockstep
