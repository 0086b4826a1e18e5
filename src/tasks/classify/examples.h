#pragma once

#include "tasks/classify/documents.h"
#include "tasks/common/labels.h"
#include "tasks/common/text_files.h"

namespace lockstep {

struct ClassifyBatch : Batch {
  Documents documents;
  std::vector<Target> wanted;
  std::vector<const Excerpt*> excerpts;  ///< Empty where the examples keep none.
};

/// What `records` should give. Throws an InputError that names file and line, for a label that the model can't give.
std::vector<Target> targets_of(const std::vector<SourcedRecord>& records, const Labels& labels);

/// Texts as tokens, with their targets.
class LabelledTexts : public Examples {
 public:
  /// Prints the counts under `title`. A text that does not fit the model is cut short, or read `in_windows`.
  LabelledTexts(std::string_view title, const std::vector<SourcedRecord>& records, std::vector<Target> targets,
                const Pretrained& model, bool in_windows, const Log& log);

  /// Lets the report show these examples.
  void keep_excerpts(const std::vector<SourcedRecord>& records);
  /// Throws an InputError for one of `records` whose windows are too many to hold in a backward pass.
  void check_trainable(const std::vector<SourcedRecord>& records) const;

  const std::vector<Target>& targets() const { return targets_; }
  int64_t size() const override { return std::ssize(targets_); }
  int64_t cost(int64_t example) const override {
    return offsets_[first_windows_[example + 1]] - offsets_[first_windows_[example]];
  }
  std::unique_ptr<Batch> make_batch(std::span<const BatchItem> items, const BatchContext& batch_context) const override;
  uint64_t digest() const override;

 private:
  std::vector<int32_t> ids_;
  std::vector<int64_t> offsets_ = {0};        ///< [windows + 1], into `ids_`
  std::vector<int32_t> first_segments_;       ///< [windows]
  std::vector<int64_t> first_windows_ = {0};  ///< [examples + 1]
  std::vector<Target> targets_;
  std::vector<Excerpt> excerpts_;
};

}  // namespace lockstep
