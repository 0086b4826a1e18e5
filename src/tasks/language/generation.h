#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/decoding/decoding.h"
#include "tasks/common/text_input.h"
#include "tasks/language/model.h"
#include "tasks/language/options.h"

namespace lockstep {

/// Writes text as the decoding options say.
class Generator {
 public:
  /// Throws an InputError if `--max-target-length` leaves no room for a prompt, or if the options ask for both beams
  /// and sampling.
  Generator(const Pretrained& pretrained, PromptKind kind, const OptionValues& options);

  /// The most tokens of text in a prompt, so that the longest continuation still fits in `--max-length`.
  int64_t prompt_room() const { return prompt_room_; }
  int64_t target_room() const { return decoding_.most_tokens; }

  /// Each prompt has its special tokens. `positions` are theirs in the whole input, and key what is sampled.
  std::vector<std::string> write(const LanguageModel& model, std::span<const std::vector<int32_t>> prompts,
                                 std::span<const int64_t> positions) const;

  /// Adds the decoding options to a card, as the defaults of `evaluate` and `predict`.
  void remember(ModelCard& card) const { card.options.insert(options_.begin(), options_.end()); }

 private:
  PromptKind kind_;
  Decoding decoding_;
  int64_t prompt_room_;
  Random random_;
  std::map<std::string, std::string> options_;
};

/// Half of what `--max-length` leaves for text, but no more than `wanted`.
int64_t default_target_length(const Pretrained& pretrained, int64_t wanted);

/// The single texts of `--data`. Throws an InputError for pairs.
TextInput open_single_texts(const Pretrained& pretrained, const Context& context);

/// Which end of a text that is too long for a prompt is kept.
enum class Keep { start, end };

/// Answers each text with {"text": its continuation}.
std::unique_ptr<Predictor> make_writer(Pretrained pretrained, PromptKind kind, Keep keep, const Context& context);

}  // namespace lockstep
