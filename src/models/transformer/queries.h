#pragma once

#include <map>
#include <optional>
#include <vector>

#include "models/transformer/encoder_config.h"
#include "models/transformer/packed_tokens.h"
#include "ops/compute.h"

namespace lockstep {

/// `values` with padding rows, up to a size that matmuls are compiled for. Nothing attends to a padding row and no head
/// reads one, so it changes no output and gets a gradient of zero.
std::vector<int64_t> with_padding(std::vector<int64_t> values);

/// Without a `dropout_rng` there is no dropout.
Dropout dropout_at(std::string_view site, int64_t depth, float rate, const Tensor& identities,
                   const std::optional<Random>& dropout_rng);

/// The rows of a table of learned relative positions that a pass reads. Each chunk has a copy of those within its
/// reach, so that what follows from them in the backward pass is a term of that chunk alone.
struct BucketRows {
  std::vector<int64_t> ids;  ///< With padding.
  Tensor identities;         ///< The same, to key dropout.
  Chunks chunks;
};

/// The rows that a layer computes, with padding, and all that follows from where they lie.
struct Queries {
  AttentionLayout layout;
  Tensor identities;
  Tensor rows;                           ///< Which of the input's rows these are; undefined for all of them.
  std::map<double, Tensor> sin_cos;      ///< Rotary positions, by base: those of these rows,
  std::map<double, Tensor> key_sin_cos;  ///< and those of all the input's.
  Chunks chunks;                         ///< Likewise.
  Chunks key_chunks;
  BucketRows bucket_rows;

  /// Every row of `tokens`.
  static Queries all(const PackedTokens& tokens, const EncoderConfig& config, const Compute& compute);
  /// Only `chosen` of all those, which ascend.
  Queries only(const std::vector<int64_t>& chosen, const PackedTokens& tokens, const Compute& compute) const;

  /// These rows of the input `x`.
  Tensor of(const Tensor& x) const { return rows.defined() ? x.index_select(0, rows) : x; }
};

}  // namespace lockstep
