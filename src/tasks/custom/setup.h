#pragma once

#include <set>
#include <string>
#include <vector>

#include "lockstep/task.h"
#include "models/text_model.h"

namespace lockstep {

/// What stands behind a Setup, while a task is made.
class custom::Setup::State {
 public:
  /// `rows` are those of training; without them, everything must be in the model's folder.
  State(const std::string& task, TextModel& model, const std::vector<Json>* rows, const Json& options);

  const EncoderConfig& config() const { return model_.files.config; }
  Json option(const std::string& name) const;
  Json remember(const std::string& name, const std::function<Json(const std::vector<Json>&)>& learn);
  lockstep::Parameter& add(const std::string& name, at::IntArrayRef shape, const Initializer& initial);

  const Json& remembered() const { return remembered_; }
  /// Writes what a later State reads.
  static void save(const Json& remembered, const std::filesystem::path& folder);

 private:
  void forget_stored_head();

  TextModel& model_;
  const std::vector<Json>* rows_;
  const Json& options_;
  Json stored_ = Json::object();
  Json remembered_ = Json::object();
  std::set<std::string> names_;
};

}  // namespace lockstep
