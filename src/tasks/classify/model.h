#pragma once

#include "models/heads/classifier.h"
#include "tasks/classify/documents.h"
#include "tasks/common/fit/objective.h"
#include "tasks/common/labels.h"
#include "train/context.h"

namespace lockstep {

/// An encoder, a classifier on it, and what the outputs stand for.
struct ClassifyModel {
  TextModel text;
  Labels labels;
  LabelObjective objective;
  std::string head;  ///< mean, cls, pooler or nsp
  /// The outputs that training should first fit on the frozen encoder.
  std::vector<int64_t> unfitted;
  Classifier classifier;

  /// To train for `wanted`, on the `training` targets, which get their weights. A stored classifier keeps its rows for
  /// the labels that it shares with those.
  ClassifyModel(Pretrained pretrained, Labels wanted, std::span<Target> training, const Context& context);
  /// As it was trained, by Lockstep or by Transformers.
  ClassifyModel(Pretrained pretrained, const Context& context);

  /// [texts, outputs] in fp32: logits, or a regression's values in their own units.
  Tensor outputs(const Documents& documents) const;

  /// In the layout of BertForSequenceClassification.
  ModelCard save(const std::filesystem::path& folder) const;

 private:
  Classifier starting_classifier(std::span<const Target> training, const Context& context);
};

}  // namespace lockstep
