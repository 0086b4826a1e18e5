#include "train/plan.h"

#include <cmath>

#include "base/numbers.h"

namespace lockstep {
namespace {

/// Three epochs of a small file are too few updates for a new head to learn anything.
double default_epochs(int64_t steps_per_epoch) {
  constexpr int64_t kFewestSteps = 150;
  return static_cast<double>(std::clamp<int64_t>(divide_up(kFewestSteps, steps_per_epoch), 3, 20));
}

Criterion choose_criterion(const Task& task, const std::optional<std::string>& wanted) {
  std::vector<Criterion> criteria = task.criteria();
  criteria.push_back({"loss", true});
  std::vector<std::string> names;
  for (const Criterion& criterion : criteria) {
    if (!wanted || criterion.name == *wanted) return criterion;
    names.push_back(criterion.name);
  }
  reject("--best-metric: found {}, expected one of {}", quote(*wanted), list_names(names));
}

}  // namespace

Plan Plan::make(const Problem& problem, Settings& settings, const Group& group) {
  const int64_t steps_per_epoch = divide_up(problem.training->epoch_size(), settings.batch_size);
  if (!settings.steps && !settings.epochs) settings.epochs = default_epochs(steps_per_epoch);
  const int64_t steps = settings.steps
                            ? *settings.steps
                            : static_cast<int64_t>(std::ceil(*settings.epochs * static_cast<double>(steps_per_epoch)));
  Plan plan{steps_per_epoch,
            steps,
            Schedule(settings, steps),
            {static_cast<int>(settings.workers), group.rank(), settings.grad_accum_steps.value_or(1),
             settings.micro_batch_size}};
  if (problem.validation) {
    plan.criterion = choose_criterion(*problem.task, settings.best_metric);
    settings.best_metric = plan.criterion->name;
    settings.eval_every = settings.eval_every.value_or(steps_per_epoch);
  }
  return plan;
}

void Plan::describe(const Settings& settings, const Log& log) const {
  const int64_t share = divide_up(settings.batch_size, division.workers);
  const int64_t parts = std::clamp(division.parts, divide_up(share, division.most_at_once.value_or(share)), share);
  log.note("batch: {} an update = {} x {} x about {}", count_of(settings.batch_size, "example"),
           count_of(division.workers, "worker"), count_of(parts, "micro-batch", "micro-batches"),
           count_of(divide_up(share, parts), "example"));
  const std::string validation = criterion ? fmt::format("; validating every {}, keeping the best {}",
                                                         count_of(*settings.eval_every, "step"), criterion->name)
                                           : "";
  log.note("length: {}, {} an epoch{}", count_of(steps, "step"), steps_per_epoch, validation);
  schedule.describe(*settings.lr, log);
}

}  // namespace lockstep
