#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

struct NormalizerSettings {
  bool lower_case = true;
  bool strip_accents = true;
  bool split_chinese = true;  ///< Put spaces around each ideograph.
};

/// Hugging Face's BertNormalizer: drops control characters, makes all white space ' ', and applies the settings.
/// It keeps its buffers from one text to the next.
class Normalizer {
 public:
  /// The result lasts until the next call.
  std::string_view normalize(std::string_view text, const NormalizerSettings& settings, bool with_origins);

  /// For each byte of the result, which code point of the text it came from. Empty unless asked for.
  const std::vector<int32_t>& origins() const { return origins_; }

 private:
  /// A combining mark, which waits for its neighbours to be put in canonical order.
  struct Mark {
    char32_t code;
    int order;
    bool starts_character;  ///< False for the later parts of a character that was decomposed.
  };

  size_t add_printable_ascii(std::string_view text, int32_t origin);
  void add(char32_t code, int32_t origin);
  void add_without_accents(char32_t code, int32_t origin);
  void flush_marks();
  void emit(char32_t code, int32_t origin);

  NormalizerSettings settings_;
  bool with_origins_ = false;
  std::string result_;
  std::vector<int32_t> origins_;
  std::vector<Mark> marks_;
  std::vector<int32_t> mark_origins_;  ///< Where the run of marks starts, then one for each `starts_character`.
};

}  // namespace lockstep
