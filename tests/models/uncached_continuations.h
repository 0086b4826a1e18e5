#pragma once

#include "models/decoding/continuations.h"

namespace lockstep {

/// Runs each whole sequence through the training forward pass for every new token: what the cache must equal, and beat.
class UncachedContinuations : public Continuations {
 public:
  UncachedContinuations(const Encoder& encoder, const LanguageHead& head, PromptKind kind)
      : encoder_(encoder), head_(head), kind_(kind) {}

  Tensor start(std::span<const std::vector<int32_t>> prompts, int64_t /*branches*/, int64_t /*extensions*/) override {
    sequences_.clear();
    for (const std::vector<int32_t>& prompt : prompts)
      sequences_.push_back({prompt, static_cast<int32_t>(prompt.size())});
    return next_logits();
  }

  Tensor extend(std::span<const Extension> extensions) override {
    std::vector<Sequence> longer;
    for (const auto [parent, token] : extensions) longer.emplace_back(sequences_.at(parent)).ids.push_back(token);
    sequences_ = std::move(longer);
    return next_logits();
  }

 private:
  struct Sequence {
    std::vector<int32_t> ids;
    int32_t prompt = 0;
  };

  Tensor next_logits() const {
    PackedTokens packed;
    for (const Sequence& sequence : sequences_) append_prompted(packed, sequence.ids, sequence.prompt, kind_);
    return head_.logits(encoder_.forward(packed, std::nullopt, packed.last_rows()).states);
  }

  const Encoder& encoder_;
  const LanguageHead& head_;
  PromptKind kind_;
  std::vector<Sequence> sequences_;
};

}  // namespace lockstep
