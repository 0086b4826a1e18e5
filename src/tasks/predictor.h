#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/json.h"

namespace lockstep {

struct TextModel;

/// One input, as the leader reads it from `--data`.
struct InputRow {
  Json input;  ///< For a Query.
  Json kept;   ///< The cells of `--keep-columns`, as an object; else null. They stay on the leader.
};

/// One input of `predict` or `embed`, on its way to the worker that answers it.
struct Query {
  int64_t position = 0;  ///< In the whole input, from 0.
  Json input;            ///< In a form of the predictor's own.
};

/// An input that came from memory rather than from `--data`.
struct Accepted {
  Json input;          ///< For a Query.
  int64_t tokens = 0;  ///< Before any truncation.
  bool truncated = false;
};

/// What a predictor tells of its model.
struct ModelTraits {
  const TextModel* text = nullptr;  ///< Null for a graph model.
  int64_t width = 0;                ///< Of a graph model's vectors.
  std::vector<std::string> labels;
};

/// Answers a stream of inputs. Only the leader reads; every worker answers its share of each round.
class Answerer {
 public:
  virtual ~Answerer() = default;

  /// The next inputs, `most` at the most; none only at the end.
  virtual std::vector<InputRow> read(size_t most) = 0;
  /// One object for each query, in order. Every worker calls it in every round, with an empty share too.
  virtual std::vector<Json> answer(std::span<const Query> share) = 0;
  /// The same as JSON Lines.
  virtual std::string answer_in_lines(std::span<const Query> share) {
    std::string lines;
    for (const Json& line : answer(share)) lines += json_line(line) + '\n';
    return lines;
  }
  /// An answer with every key that some answers lack, and an item in each list that may be empty, for a table's header.
  /// Null will do where any answer shows all that.
  virtual Json example_answer() const { return {}; }
  /// Every worker calls it after the last round.
  virtual void finish() {}
};

/// An Answerer with a model. One that is made without `--data` can't read, and is given its inputs through `accept`.
class Predictor : public Answerer {
 public:
  /// Checks an input in the form that `lockstep/model.h` describes, or throws an InputError. Safe on any thread.
  virtual Accepted accept(const Json& given) const = 0;
  virtual ModelTraits traits() const = 0;
};

}  // namespace lockstep
