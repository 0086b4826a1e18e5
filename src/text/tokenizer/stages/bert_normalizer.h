#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

struct BertSettings {
  bool lower_case = true;
  bool strip_accents = true;
  bool split_chinese = true;  ///< Put spaces around each ideograph.
  bool clean_text = true;     ///< Drop control characters, and make all white space ' '.
};

/// Hugging Face's BertNormalizer. It takes a text a block at a time, and keeps its buffers from one text to the next.
class BertNormalizer {
 public:
  /// Forgets the last text. The new one's first code point has the number `first_origin`.
  void start(const BertSettings& settings, bool with_origins, int32_t first_origin);
  /// Takes whole characters off the front of `rest`, the remainder of the text: about `bytes` of it, or all.
  void take(std::string_view& rest, size_t bytes);
  /// Drops the result's bytes in [first, end), with their origins.
  void erase(size_t first, size_t end);
  /// Puts the one byte `stand_in` in their place.
  void replace(size_t first, size_t end, char stand_in);

  /// Of what has been taken, but for combining marks at its end while more is to come.
  std::string_view result() const { return result_; }
  /// For each byte of the result, which code point of the text it came from. Empty unless asked for.
  const std::vector<int32_t>& origins() const { return origins_; }
  int32_t next_origin() const { return next_origin_; }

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

  BertSettings settings_;
  bool with_origins_ = false;
  int32_t next_origin_ = 0;
  std::string result_;
  std::vector<int32_t> origins_;
  std::vector<Mark> marks_;
  std::vector<int32_t> mark_origins_;  ///< Where the run of marks starts, then one for each `starts_character`.
};

}  // namespace lockstep
