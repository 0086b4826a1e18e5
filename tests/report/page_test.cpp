#include "report/html/page.h"

#include <gmock/gmock.h>

#include "report/class_results.h"
#include "report/metric_names.h"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string page_of(const History& history, const Json& metrics, const Review& review, const LabelCounts& counts = {}) {
  const OptionValues options;
  const std::optional<int64_t> kept = metrics.is_null() ? std::nullopt : std::optional<int64_t>(0);
  return report_page({options, "run", 1, 10, 10, counts, {"accuracy"}, kept, metrics, review}, history);
}

TEST(Page, TheModelOfStepZeroCanBeTheOneKept) {
  const Json metrics = {{"count", 4}, {"accuracy", 0.75}};
  History history;
  history.add(with_own_fields({{"event", "eval"}, {"step", 0}}, metrics));
  history.add({{"event", "eval"}, {"step", 10}, {"count", 4}, {"accuracy", 0.5}});
  const std::string page = page_of(history, metrics, Review());
  EXPECT_THAT(page, HasSubstr("The model of step 0 is kept"));
  EXPECT_THAT(page, HasSubstr("<dt>accuracy<dd>0.7500"));
  EXPECT_THAT(page, HasSubstr("<path class=\"kept\""));
}

TEST(Page, ItsSizeIsBoundedHoweverManyClassesThereAre) {
  constexpr int kClasses = 5000;
  Review review(Review::Kind::classes);
  for (int i = 0; i < kClasses; ++i) review.count(std::to_string(i), std::to_string(i == kClasses - 1 ? 0 : i));
  const std::string page = page_of(History(), {{"count", kClasses}}, review, {{"4999", 1234}});
  EXPECT_LT(page.size(), 200'000);
  EXPECT_THAT(
      page,
      HasSubstr("<th>in training<th>\n<tr><td class=\"text\">4999<td>1<td>0<td>0.000<td>0.000<td>0.000<td>1,234"));
  EXPECT_EQ(metrics_by_class(review).size(), kClasses);
}

TEST(MetricNames, ATasksMetricKeepsItsNameAndOursStepsAside) {
  const Json metrics = {{"wait_seconds", 1}, {"memory", 2}, {"lockstep_memory", 3}};
  EXPECT_EQ(json_line(with_own_fields({{"step", 4}, {"wait_seconds", 5}}, metrics, {{"memory", 6}})),
            R"({"step": 4, "lockstep_wait_seconds": 5, "wait_seconds": 1, "memory": 2, "lockstep_memory": 3, )"
            R"("lockstep_lockstep_memory": 6})");
}

TEST(MetricNames, TheReportDrawsSuchAMetricAndNotOurField) {
  const Json ours = {{"event", "train"}, {"step", 1}, {"wait_seconds", 0.5}};
  History shared;
  shared.add(with_own_fields(ours, {{"wait_seconds", 7}, {"reply_seconds", 8}}));
  const std::string page = page_of(shared, nullptr, Review());
  EXPECT_THAT(page, HasSubstr("<dt>wait_seconds<dd>7.0000</div><div><dt>reply_seconds<dd>8.0000"));
  EXPECT_THAT(page, Not(HasSubstr("lockstep_wait_seconds")));

  History alone;
  alone.add(ours);
  EXPECT_THAT(page_of(alone, nullptr, Review()), Not(HasSubstr("wait_seconds")));
}

}  // namespace
}  // namespace lockstep
