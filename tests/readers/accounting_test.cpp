#include "data/accounting.h"

#include <gmock/gmock.h>

#include "data/label_checks.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Accounting, TheTableHasALineForEachRole) {
  Accounting accounting;
  accounting.unused(column_title("city", 1));
  accounting.harmless(column_title("", 2));
  accounting.used(column_title("a", 3), "label");
  accounting.used(column_title("body", 4), "text");
  accounting.used(column_title("b", 5), "label");
  accounting.leave_out("with no label", 2);
  EXPECT_EQ(accounting.table(),
            "  label       \"a\", \"b\"\n"
            "  text        \"body\"\n"
            "  not needed  column 2\n"
            "  unused      \"city\"\n"
            "  left out    2 rows with no label");
}

TEST(LabelChecks, MarksOfAMissingLabelGetAWarning) {
  for (const char* mark : {"-1", "-1.0", "-100", "NA", "nan", "#N/A", "-"}) {
    EXPECT_THAT(doubts_about_classes({{"0", 9}, {"1", 9}, {mark, 2}}), ElementsAre(HasSubstr("--missing-labels")));
  }
  EXPECT_THAT(doubts_about_classes({{"-1", 9}, {"1", 9}}), IsEmpty());
  EXPECT_THAT(doubts_about_classes({{"-2", 9}, {"-1", 9}, {"0", 9}, {"1", 9}, {"2", 9}}), IsEmpty());
  EXPECT_TRUE(MissingLabels("NA,-1").contains("-1.0"));
  EXPECT_FALSE(MissingLabels("NA,-1").contains(""));
  EXPECT_TRUE(MissingLabels("NA,").contains(""));
}

TEST(LabelChecks, QuantitiesGetAWarningAndNumberedClassesNone) {
  LabelCounts numbered;
  LabelCounts prices;
  for (int i = 0; i < 77; ++i) numbered[std::to_string(i)] = prices[std::to_string(i * 5)] = 10;
  EXPECT_THAT(doubts_about_classes(numbered), IsEmpty());
  EXPECT_THAT(doubts_about_classes(prices), ElementsAre(HasSubstr("--regression")));
}

TEST(LabelChecks, LabelsThatNeverRepeatGetAWarning) {
  LabelCounts counts;
  for (int i = 0; i < 30; ++i) counts["speech " + std::to_string(i)] = 1;
  EXPECT_THAT(doubts_about_classes(counts), ElementsAre(HasSubstr("--label-column")));
}

TEST(LabelChecks, ALabelLooksJoinedWhereItsPartsAreLabels) {
  EXPECT_EQ(find_joined_label({{"a", 1}, {"b", 1}, {"a|b", 1}})->separator, '|');
  EXPECT_FALSE(find_joined_label({{"C", 1}, {"C#", 1}, {"C++", 1}, {"FOOD#PRICE", 1}, {"FOOD#QUALITY", 1}}));
}

}  // namespace
}  // namespace lockstep
