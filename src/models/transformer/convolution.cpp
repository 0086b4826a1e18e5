#include "models/transformer/convolution.h"

#include "ops/sparse/sparse_matrix.h"

namespace lockstep {
namespace {

/// Picks `size` rows for each of `rows`: those around it, with zeros beyond its sequence.
SparseMatrix neighbourhoods(const std::vector<AttentionSpan>& spans, int64_t rows, int64_t size) {
  SparseMatrix picks;
  for (const AttentionSpan& span : spans) {
    for (int32_t position = 0; position < span.keys; ++position) {
      for (int64_t other = position - (size / 2); other <= position + (size / 2); ++other) {
        if (other >= 0 && other < span.keys) picks.add(static_cast<int32_t>(span.first_key + other));
        picks.end_row();
      }
    }
  }
  picks.pad_to(rows * size);
  return picks;
}

}  // namespace

Convolution::Convolution(const EncoderConfig& config, Weights& weights) : config_(config), compute_(weights.compute()) {
  const int64_t width = config.width;
  const std::string matrix = names::weight(names::kConvolution);
  if (StoredWeights* stored = weights.stored())
    stored->replace(matrix, stored->read(matrix, {width, width, config.convolution.size}).flatten(1));
  dense_ = weights.linear({names::kConvolution}, width * config.convolution.size, width,
                          normal_values(config.initial_deviation), IfMissing::refuse);
  norm_ = weights.norm(names::kConvolutionNorm, width, config, IfMissing::refuse);
}

Tensor Convolution::forward(const Tensor& embedded, const Tensor& first_output, const BlockPass& pass) const {
  Operations& operations = *compute_.operations;
  const Queries& all = pass.queries;
  const int64_t size = config_.convolution.size;
  const Tensor around =
      operations.sparse_matmul(neighbourhoods(all.layout.spans, embedded.size(0), size), embedded.to(at::kFloat), {});
  const Tensor inputs = around.unflatten(0, {-1, size}).transpose(1, 2).flatten(1).to(embedded.dtype());
  const Tensor mixed = operations.dropout(operations.linear(inputs, dense_.over(all.chunks)),
                                          pass.dropout("convolution", config_.dropout.output));
  const Tensor active = operations.activation(mixed, config_.convolution.activation, /*gated=*/false);
  return operations.layer_norm(first_output.to(at::kFloat) + active.to(at::kFloat), norm_, all.chunks)
      .to(embedded.dtype());
}

}  // namespace lockstep
