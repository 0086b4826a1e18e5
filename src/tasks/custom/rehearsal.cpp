#include "tasks/custom/rehearsal.h"

#include "train/evaluation.h"

namespace lockstep {
namespace {

constexpr int64_t kRehearsed = 8;

Tensor generator_states(at::Device device) {
  const auto state = [](at::Device of) { return at::globalContext().defaultGenerator(of).get_state(); };
  return at::cat({state(at::kCPU), state(device)});
}

/// The batch of one example. It keeps the same states, so that only the task can make a difference.
custom::Batch example_alone(const custom::Batch& all, const CustomBatch& source, int64_t index) {
  CustomBatch one;
  one.wanted = {source.wanted[index]};
  return {.states = all.states.split_with_sizes(all.lengths)[index],
          .first_states = all.first_states.narrow(0, index, 1),
          .lengths = {all.lengths[index]},
          .targets = one.joined_targets(all.states.device())};
}

/// [loss, counts...]
std::vector<double> totals_of(const CustomModel& model, const custom::Batch& batch) {
  const Tensor before = generator_states(batch.states.device());
  const Outcome outcome = model.score(batch);
  if (outcome.loss.requires_grad()) {
    fail(
        "the task {}: its loss depends on a trainable tensor that did not come from Setup\nThat would be neither "
        "trained, saved nor alike on all workers. Make it with Setup::parameter or Setup::dense.",
        model.name());
  }
  if (!before.equal(generator_states(batch.states.device()))) {
    fail(
        "the task {}: it draws random numbers, which would differ with the workers and after a resume\nThe states "
        "have had their dropout already.",
        model.name());
  }
  Totals totals;
  totals.add(outcome);
  return totals.reduce(Group());
}

}  // namespace

void rehearse(const CustomModel& model, const CustomExamples& examples) {
  std::vector<BatchItem> items;
  while (std::ssize(items) < std::min(kRehearsed, examples.size())) items.push_back({std::ssize(items)});
  const std::unique_ptr<Batch> made = examples.make_batch(items, {});
  const auto& source = static_cast<const CustomBatch&>(*made);
  custom::Batch all = model.batch_of(source.packed, model.encode(source.packed, std::nullopt));
  all.targets = source.joined_targets(all.states.device());

  const std::vector<double> together = totals_of(model, all);
  std::vector<double> apart(together.size());
  for (const BatchItem& item : items) {
    const std::vector<double> own = totals_of(model, example_alone(all, source, item.example));
    if (own.size() != apart.size()) fail("the task {}: the number of its counts differs between batches", model.name());
    std::ranges::transform(apart, own, apart.begin(), std::plus());
  }
  for (size_t i = 0; i < apart.size(); ++i) {
    if (std::abs(together[i] - apart[i]) > (1e-3 * std::abs(apart[i])) + 1e-5) {
      fail(
          "the task {}: {} is {:.6g} for {} together, but adds up to {:.6g} one by one\nReturn a sum over the "
          "examples, never a mean, and let no example affect another.",
          model.name(), i == 0 ? "the loss" : fmt::format("count {}", i - 1), together[i],
          count_of(std::ssize(items), "example"), apart[i]);
    }
  }
  checked_metrics(model, {together.begin() + 1, together.end()});
}

Json checked_metrics(const CustomModel& model, const std::vector<double>& counts) {
  Json metrics = model.task().metrics(counts);
  if (!metrics.is_object()) fail("the task {}: its metrics are no JSON object", model.name());
  // This list is closed, since a longer one would refuse tasks that work. Our other fields yield their names to a
  // task's metrics: see `with_own_fields`.
  for (const char* ours : {"event", "step", "steps", "best_step", "epoch", "count", "loss", "lr", "grad_norm",
                           "examples", "tokens", "seconds", "data_seconds"}) {
    if (metrics.contains(ours)) fail("the task {}: {} is taken, and can't name a metric", model.name(), quote(ours));
  }
  for (const custom::Criterion& criterion : model.task().criteria()) {
    if (!metrics.contains(criterion.name) || !metrics[criterion.name].is_number()) {
      fail("the task {}: its criterion {} is no number among its metrics", model.name(), quote(criterion.name));
    }
  }
  return metrics;
}

}  // namespace lockstep
