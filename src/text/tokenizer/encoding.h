#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lockstep {

/// A range of code points in the original text, end exclusive.
struct Span {
  int32_t start = 0;
  int32_t end = 0;
  bool operator==(const Span&) const = default;
};

/// A text or a pair of texts, in its frame.
struct Encoding {
  std::vector<int32_t> ids;
  int32_t first_segment = 0;  ///< How many tokens are of segment 0; the rest are of segment 1.
  std::vector<Span> offsets;  ///< One a token, where asked for; {0, 0} for the frame's.
  bool truncated = false;
  std::optional<int32_t> first_text;  ///< Of a pair, how many tokens the first text has.

  bool is_pair() const { return first_text.has_value(); }
};

/// The special tokens that a template puts around a text, `opening text closing`, or around a pair, `opening text
/// middle text closing`. BERT's are `[CLS] a [SEP] b [SEP]`, RoBERTa's `<s> a </s> </s> b </s>`, and GPT-2 has none.
struct Frame {
  using Ids = std::span<const int32_t>;

  bool is_pair = false;
  std::vector<int32_t> opening;
  std::vector<int32_t> middle;
  std::vector<int32_t> closing;
  /// How many tokens of `middle` come ahead of segment 1. Nothing, if every token is of segment 0.
  std::optional<int32_t> second_segment;

  bool operator==(const Frame&) const = default;

  int32_t size() const { return static_cast<int32_t>(opening.size() + middle.size() + closing.size()); }
  /// How many tokens of text fit in `max_length`. Throws an InputError if that is fewer than `least`.
  int32_t room(int max_length, int least) const;

  Encoding around(Ids first, Ids second = {}) const;
  /// The offsets that go with those ids.
  std::vector<Span> offsets_around(std::span<const Span> first, std::span<const Span> second) const;
  /// The reverse of `around`.
  std::array<Ids, 2> texts_of(const Encoding& encoding) const;
};

}  // namespace lockstep
