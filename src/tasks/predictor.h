#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/json.h"

namespace lockstep {

/// One input of `predict` or `embed`, on its way to the worker that answers it.
struct Query {
  int64_t position = 0;  ///< In the whole input, from 0.
  Json input;            ///< In a form of the predictor's own.
};

/// Answers a stream of inputs. Only the leader reads; every worker answers its share of each round.
class Predictor {
 public:
  virtual ~Predictor() = default;

  /// The next inputs, `most` at the most; none only at the end.
  virtual std::vector<Json> read(size_t most) = 0;
  /// One object for each query, in order. Every worker calls it in every round, with an empty share too.
  virtual std::vector<Json> answer(std::span<const Query> share) = 0;
  /// Every worker calls it after the last round.
  virtual void finish() {}
};

}  // namespace lockstep
