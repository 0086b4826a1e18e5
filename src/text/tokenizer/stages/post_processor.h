#pragma once

#include "text/tokenizer/encoding.h"
#include "text/tokenizer/spec.h"

namespace lockstep {

/// Takes the spaces at a token's ends out of its offsets.
struct OffsetTrimming {
  bool keeps_prefix_space = false;  ///< One space at the start of the text is the pre-tokenizer's, and has no width.
  bool operator==(const OffsetTrimming&) const = default;
};

/// What the stage "post_processor" comes to.
struct Template {
  Frame single;
  Frame pair{.is_pair = true, .second_segment = 0};
  std::optional<OffsetTrimming> trimming;

  bool operator==(const Template&) const = default;
};

/// Throws an InputError for a component that we lack, or a template that a Frame can't express.
Template read_template(const TokenizerSpec& spec);

Template bert_template(int32_t cls, int32_t sep);

/// The offsets of `token` once trimmed.
Span trimmed(Span offsets, std::string_view token, bool is_first, OffsetTrimming trimming);

}  // namespace lockstep
