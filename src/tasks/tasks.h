#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "options/values.h"
#include "tasks/predictor.h"
#include "train/trainer.h"

namespace lockstep {

/// A task, as the commands see it. Each function runs on every worker and calls no collective. It checks its input,
/// prints what it found, and settles the options that were left out in `context.settings`.
struct TaskKind {
  std::string_view name;
  std::string_view summary;
  std::string_view example;  ///< Options for `train`, for the help.
  /// Transformers' class whose folders this task reads, where there is no `lockstep.json` to name the task.
  std::string_view architecture;
  std::vector<Given> training_defaults;

  Problem (*for_training)(Context& context);
  Problem (*for_evaluation)(Context& context);
  std::unique_ptr<Predictor> (*for_prediction)(Context& context);
  /// Null where `embed` gives the vectors of a text encoder.
  std::unique_ptr<Predictor> (*for_embedding)(Context& context) = nullptr;
};

const std::vector<TaskKind>& task_kinds();

/// Throws an InputError that lists the tasks if there is none of that name.
const TaskKind& task_named(const std::string& name);

/// The task that a model was trained for. Throws an InputError if it has no head that a task reads.
const TaskKind& task_of(ModelSource& model, const std::optional<ModelCard>& card);

/// What `train` starts from without `--model`.
constexpr const char* kDefaultTextModel = "sentence-transformers/all-MiniLM-L6-v2";

}  // namespace lockstep
