#pragma once

#include <span>
#include <vector>

#include "models/transformer/passes.h"
#include "text/tokenizer/tokenizer.h"

namespace lockstep {

/// Windows of `max_length` tokens that cover an encoding, evenly spaced and overlapping by an eighth or more; just the
/// encoding, if it fits. Of a pair, the shorter text stands in each window, cut to half of it at the most.
std::vector<Encoding> document_windows(const Encoding& whole, const Tokenizer& tokenizer, int max_length);

/// Texts to classify, each as one sequence or as several windows.
class Documents {
 public:
  /// Starts a text, whose index in the whole batch is `place`.
  void start(int64_t place);
  void add_window(std::span<const int32_t> ids, int32_t first_segment);

  /// [texts, width]: the mean over each text's windows of `by_window`, which is [windows, width].
  Tensor average(const Tensor& by_window) const;
  /// The same of what `head` gives for each pass.
  Tensor average(const std::function<Tensor(const Pass&)>& head) const;

  /// A window's row is its first.
  std::span<const Pass> passes() const { return passes_; }
  int64_t tokens() const;

 private:
  std::vector<Pass> passes_{1};
  std::vector<int64_t> windows_;  ///< How many each text has.
  int64_t place_ = 0;             ///< These two are of the last text.
  int64_t tokens_so_far_ = 0;
};

}  // namespace lockstep
