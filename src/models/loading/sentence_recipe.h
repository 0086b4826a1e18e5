#pragma once

#include <optional>
#include <string>

#include "store/model_source.h"

namespace lockstep {

/// How to make one vector of a text's token vectors.
struct SentenceRecipe {
  std::string pooling = "mean";  ///< A choice of `--pooling`, or "max".
  bool normalize = false;
  std::optional<int> max_length;

  /// A sentence-transformers model's own; the default for any other. Throws an InputError if the model has a step that
  /// this can't express, rather than give other vectors than its makers do.
  static SentenceRecipe load(ModelSource& source);
  /// The pooling of `load`; the default where that would throw.
  static std::string pooling_of(ModelSource& source);
};

}  // namespace lockstep
