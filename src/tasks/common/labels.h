#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/digest.h"
#include "base/log.h"
#include "models/loading/model_card.h"
#include "tasks/common/options.h"

namespace lockstep {

/// The labels of one example, as its file gave them.
struct LabelCell {
  std::span<const std::string> labels;
  std::string_view file;
  int64_t line = 0;
};

/// What one example should give.
struct Target {
  std::vector<int64_t> classes;  ///< One, or any number in ascending order where there are several labels.
  float value = 0;               ///< In regression.

  float weight = 1;  ///< In the training loss.

  void add_to(Digest& digest) const { digest.add_all(classes).add(value); }
};

/// What a classifier's outputs stand for.
class Labels {
 public:
  enum class Kind { classes, several, regression };

  /// From all the training labels, which `source` names in messages. Throws an InputError if there is nothing to learn.
  static Labels infer(std::span<const LabelCell> cells, bool several, std::string source, const LabelOptions& options);
  /// Those of a trained model, in the order of its outputs.
  Labels(Kind kind, std::vector<std::string> names, std::string source, const LabelOptions& options);

  /// Throws an InputError that names the file and line, for a label that the model can't give.
  Target encode(const LabelCell& cell) const;

  /// A label's output; -1 if it has none.
  int64_t index_of(const std::string& label) const;

  Kind kind() const { return kind_; }
  /// One for each output.
  const std::vector<std::string>& names() const { return names_; }
  int64_t outputs() const { return std::ssize(names_); }
  bool is_binary() const { return kind_ == Kind::classes && names_.size() == 2; }
  /// Where `is_binary`.
  int64_t positive() const { return positive_; }
  double threshold() const { return threshold_; }

  /// One line for the user, with how often each label occurs in `targets`.
  std::string describe(std::span<const Target> targets) const;
  /// How often each label occurs in `targets`; empty in regression.
  std::map<std::string, int64_t> count(std::span<const Target> targets) const;
  std::string show(const Target& target) const;
  /// Warns of labels that look like slips in the file.
  void warn_of_doubtful(const Log& log) const;
  /// `options`, with what these labels say of `--regression`, `--multi-label` and `--positive-label`.
  OptionValues settle(const OptionValues& options) const;
  /// Records the names, and the options that `evaluate` and `predict` need.
  void add_to(ModelCard& card) const;

 private:
  Kind kind_;
  std::vector<std::string> names_;
  std::string source_;
  std::map<std::string, int64_t> indices_;
  int64_t positive_ = 0;
  double threshold_;
};

}  // namespace lockstep
