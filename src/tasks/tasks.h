#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "options/values.h"
#include "tasks/common/default_model.h"
#include "tasks/common/options.h"
#include "tasks/predictor.h"
#include "train/context.h"
#include "train/task.h"

namespace lockstep {

/// A task, as the commands see it. Each function runs on every worker and calls no collective. It checks its input,
/// prints what it found.
struct TaskKind {
  std::string_view name;
  std::string_view summary;
  std::string_view example;  ///< Options for `train`, for the help.
  /// Transformers' class whose folders this task reads, where there is no `lockstep.json` to name the task.
  std::string_view architecture;
  OptionGroups options;  ///< Beside those that every task takes.
  std::vector<Given> training_defaults;
  /// Options that `train` takes only to say why they do nothing. The help leaves them out.
  std::vector<std::string_view> idle_options;
  bool trains_exactly = true;  ///< By default.
  /// Whether, in fp32, it trains to the same bytes with AVX2 and with AVX-512. That slows LibTorch's own matmuls.
  bool portable = true;

  std::function<Problem(const Context&)> for_training;
  std::function<Problem(const Context&)> for_evaluation;
  std::function<std::unique_ptr<Predictor>(const Context&)> for_prediction;
  /// Null where `embed` gives the vectors of a text encoder.
  std::function<std::unique_ptr<Predictor>(const Context&)> for_embedding;
};

using Tasks = std::span<const TaskKind>;

/// The built-in tasks.
const std::vector<TaskKind>& task_kinds();

/// Null if there is none of that name.
const TaskKind* find_task(std::string_view name, Tasks tasks);

/// Throws an InputError that lists the tasks if there is none of that name.
const TaskKind& task_named(const std::string& name, Tasks tasks = task_kinds());

/// The task that a model was trained for. Throws an InputError if it has no head that a task reads.
const TaskKind& task_of(ModelSource& model, const std::optional<ModelCard>& card, Tasks tasks = task_kinds());

}  // namespace lockstep
