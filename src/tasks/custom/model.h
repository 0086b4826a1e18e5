#pragma once

#include <memory>
#include <vector>

#include "lockstep/task.h"
#include "models/text_model.h"
#include "train/context.h"
#include "train/task.h"

namespace lockstep {

/// An encoder under a user's task.
class CustomModel {
 public:
  /// `rows` are those of training, and null for a model that must be found whole in its folder.
  CustomModel(const custom::Definition& definition, Pretrained pretrained, const std::vector<Json>* rows,
              const Context& context);

  const std::string& name() const { return name_; }
  const custom::Task& task() const { return *task_; }
  TextModel& text() { return text_; }
  const TextModel& text() const { return text_; }

  /// The states that the task gets.
  Tensor encode(const PackedTokens& tokens, const std::optional<Random>& step_rng) const;
  /// Without targets. `states` are from `encode`.
  custom::Batch batch_of(const PackedTokens& tokens, const Tensor& states) const;
  /// The task's outcome for a batch, checked, as the trainer takes it.
  Outcome score(const custom::Batch& batch) const;

  std::map<std::string, std::string> facts() const { return text_.facts({remembered_.dump()}); }
  ModelCard save(const std::filesystem::path& folder) const;

 private:
  std::string name_;
  Json options_;  ///< The task's own.
  TextModel text_;
  Json remembered_;
  std::unique_ptr<custom::Task> task_;
};

}  // namespace lockstep
