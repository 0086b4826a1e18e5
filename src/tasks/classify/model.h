#pragma once

#include "models/heads/classifier.h"
#include "tasks/common/labels.h"
#include "train/context.h"

namespace lockstep {

/// An encoder, a classifier on it, and what the outputs stand for.
struct ClassifyModel {
  TextModel text;
  Labels labels;
  std::string head;  ///< pooler, cls or nsp
  Classifier classifier;

  /// To train for `wanted`. The stored classifier is kept only if it has the same labels.
  ClassifyModel(Pretrained pretrained, Labels wanted, const Context& context);
  /// As it was trained, by Lockstep or by Transformers.
  ClassifyModel(Pretrained pretrained, const Context& context);

  /// In the layout of BertForSequenceClassification.
  ModelCard save(const std::filesystem::path& folder) const;
};

}  // namespace lockstep
