#pragma once

#include <functional>
#include <span>
#include <vector>

#include "models/transformer/packed_tokens.h"
#include "ops/tensor.h"

namespace lockstep {

/// What the encoder takes at once, and the rows that a head reads, which ascend.
struct Pass {
  /// A long document is several passes of about this many rows, which bounds its memory in prediction.
  static constexpr int64_t kFullRows = 16384;

  PackedTokens packed;
  std::vector<int64_t> rows;
};

/// One pass, in which each of `passes` is a chunk. So is a lone one, or its padding rows would count towards the scales
/// of an integer matmul.
Pass joined(std::span<const Pass* const> passes);

/// `head` gives a row for each of a pass's `rows`. This returns those of each list of passes, or an undefined tensor
/// where there are none. It joins short passes, which changes no bit under `--exact`.
std::vector<Tensor> run_passes(std::span<const std::span<const Pass>> lists,
                               const std::function<Tensor(const Pass&)>& head);

}  // namespace lockstep
