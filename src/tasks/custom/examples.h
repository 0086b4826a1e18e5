#pragma once

#include <string>
#include <vector>

#include "tasks/custom/model.h"

namespace lockstep {

/// The objects of some files of JSON Lines.
struct CustomRows {
  std::vector<Json> objects;
  std::vector<std::string> places;  ///< "file:line" of each.

  /// Adds those of a file, and prints how it was read.
  void read(const std::string& path, const Context& context);
};

struct CustomBatch : Batch {
  PackedTokens packed;
  std::vector<const custom::Targets*> wanted;

  /// For custom::Batch::targets.
  std::map<std::string, Tensor> joined_targets(at::Device device) const;
};

/// Rows as tokens, with the targets that the user's task read from them.
class CustomExamples : public Examples {
 public:
  /// `columns` names the key of the text. Prints the counts under `title`.
  CustomExamples(std::string_view title, const CustomRows& rows, const Columns& columns, const CustomModel& model,
                 const Log& log);

  int64_t size() const override { return std::ssize(targets_); }
  int64_t cost(int64_t example) const override { return std::ssize(encodings_[example].ids); }
  std::unique_ptr<Batch> make_batch(std::span<const BatchItem> items, const BatchContext& batch_context) const override;
  uint64_t digest() const override;

 private:
  void add(const Json& row, const Columns& columns, const CustomModel& model);

  std::vector<Encoding> encodings_;
  std::vector<custom::Targets> targets_;
};

}  // namespace lockstep
