#include "models/heads/hidden_layer.h"

#include "ops/exact/elementwise.h"

namespace lockstep {

HiddenLayer::HiddenLayer(TextModel& model, const ClassifierDesign& design, IfMissing missing)
    : compute_(model.weights.compute()), activation_(design.activation) {
  const EncoderConfig& config = model.files.config;
  dense_ = model.weights.fp32_linear({std::string(design.dense)}, config.width, config.width,
                                     normal_values(config.initial_deviation), missing, design.bias);
  if (!design.norm.empty()) norm_ = model.weights.norm(std::string(design.norm), config.width, config, missing);
}

Tensor HiddenLayer::forward(const Tensor& states, const Chunks& chunks) const {
  Operations& operations = *compute_.operations;
  const Tensor x = states.to(at::kFloat);
  const Tensor active = activation_ == Activation::tanh
                            ? tanh_of(operations.linear(x, dense_.over(chunks)), compute_.exact())
                            : activated(operations, x, dense_.over(chunks), activation_);
  return norm_ ? operations.layer_norm(active, *norm_, chunks) : active;
}

}  // namespace lockstep
