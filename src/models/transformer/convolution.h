#pragma once

#include "models/transformer/block.h"

namespace lockstep {

/// DeBERTa-v2's convolution along each sequence of embeddings, which is added to the first layer's output.
class Convolution {
 public:
  /// `config` outlives this.
  Convolution(const EncoderConfig& config, Weights& weights);

  /// Both of the tensors have every row, as has `pass`.
  Tensor forward(const Tensor& embedded, const Tensor& first_output, const BlockPass& pass) const;

 private:
  const EncoderConfig& config_;
  Compute compute_;
  Linear dense_;  ///< [width, width * size]: the files' [width, width, size], flattened
  Norm norm_;
};

}  // namespace lockstep
