#include "train/evaluation.h"

#include <numeric>

#include "train/batches.h"

namespace lockstep {
namespace {

void add_to(Tensor& total, const Tensor& term) {
  if (!term.defined()) return;
  const Tensor wide = term.detach().to(at::kDouble);
  total = total.defined() ? total + wide : wide;
}

Review merge_over_workers(const Review& own, const Group& group) {
  const std::string text = json_line(own);
  const auto [bytes, counts] = group.all_gather<char>(text);
  Review whole;
  auto first = bytes.begin();
  for (const int64_t count : counts) {
    whole.merge(Json::parse(first, first + count).get<Review>());
    first += count;
  }
  return whole;
}

}  // namespace

void Totals::add(const Outcome& outcome) {
  add_to(loss_, outcome.loss);
  add_to(sums_, outcome.sums);
}

std::vector<double> Totals::reduce(const Group& group) const {
  std::vector<double> totals = sums_.defined() ? to_vector<double>(sums_) : std::vector<double>();
  totals.insert(totals.begin(), loss_.defined() ? loss_.item<double>() : 0);
  // A worker whose shares were all empty has yet to learn how many sums there are.
  totals.resize(group.max<int64_t>(std::ssize(totals)));
  group.all_reduce<double>(totals);
  return totals;
}

Tally make_tally(std::span<const double> totals, int64_t targets, bool training) {
  return {.loss = targets > 0 ? totals[0] / static_cast<double>(targets) : 0,
          .targets = targets,
          .sums = {totals.begin() + 1, totals.end()},
          .training = training};
}

Json evaluate(Task& task, const Examples& examples, int64_t batch_size, const Division& division, const Group& group,
              const Log& log, Review* review) {
  const at::NoGradGuard no_gradient;
  Progress progress(log, "evaluate", "examples", examples.size());
  Totals totals;
  int64_t targets = 0;
  std::vector<double> records;
  Review own;
  for (int64_t first = 0; first < examples.size(); first += batch_size) {
    std::vector<int64_t> chosen(std::min(batch_size, examples.size() - first));
    std::iota(chosen.begin(), chosen.end(), first);
    const Share share = make_share(examples, chosen, division, {});
    task.prepare(share.parts);
    for (const auto& batch : share.parts) {
      const Outcome outcome = task.forward(*batch);
      totals.add(outcome);
      records.insert(records.end(), outcome.records.begin(), outcome.records.end());
      if (review != nullptr) own.merge(outcome.review);
    }
    targets += share.targets;
    progress.update(first + share.examples);
  }
  targets = group.sum(targets);
  Tally tally = make_tally(totals.reduce(group), targets, false);
  tally.records = group.all_gather<double>(records).values;
  if (review != nullptr) *review = merge_over_workers(own, group);

  Json metrics = {{"count", examples.size()}, {"loss", tally.loss}};
  metrics.update(task.metrics(tally));
  return metrics;
}

}  // namespace lockstep
