#pragma once

#include <optional>

#include "models/text_model.h"

namespace lockstep {

/// A dense layer, its activation and perhaps a norm, between the encoder and a classifier's outputs.
class HiddenLayer {
 public:
  /// The default design is BERT's pooler.
  HiddenLayer(TextModel& model, const ClassifierDesign& design, IfMissing missing);

  /// In fp32.
  Tensor forward(const Tensor& states, const Chunks& chunks = {}) const;

 private:
  Compute compute_;
  Activation activation_;
  Linear dense_;
  std::optional<Norm> norm_;
};

/// tanh of a dense layer on a sequence's first token.
class Pooler : public HiddenLayer {
 public:
  Pooler(TextModel& model, IfMissing missing) : HiddenLayer(model, {}, missing) {}
};

}  // namespace lockstep
