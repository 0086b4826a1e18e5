#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace lockstep {

/// Fractions from 0 to 1.
struct RougeBleuScores {
  double rouge1 = 0;
  double rouge2 = 0;
  double rouge_l = 0;
  double bleu = 0;
};

/// What ROUGE and BLEU need of some examples. Counts add element by element, over examples and over workers.
///
/// ROUGE is the mean F-measure, as `rouge_score` gives it with no stemming, except that letters and digits beyond ASCII
/// are kept. BLEU is sacreBLEU's corpus score with `lowercase=True`, since an uncased model can't write capitals.
/// In both, each Chinese, Japanese or Korean character is a word.
struct RougeBleuCounts {
  static constexpr size_t kSize = 14;

  static RougeBleuCounts of(std::string_view prediction, std::string_view reference);
  RougeBleuCounts& operator+=(const RougeBleuCounts& other);
  /// All 0 for no examples.
  RougeBleuScores scores() const;

  std::array<double, kSize> values{};
};

}  // namespace lockstep
