#include "text/corpus/masking.h"

#include <utility>

#include "base/error.h"

namespace lockstep {

Masker::Masker(Tokenizer tokenizer, double rate) : tokenizer_(std::move(tokenizer)), rate_(rate) {
  if (!(rate > 0 && rate <= 1)) reject("--mask-rate {}: expected a fraction above 0 and at most 1, such as 0.15", rate);
  if (!tokenizer_.mask_id()) {
    reject(
        "--model: its vocabulary has no [MASK] token, which a masked language model needs\n"
        "Add [MASK] to vocab.txt, name a \"mask_token\" in tokenizer_config.json, or use `train lm`.");
  }
  for (int32_t id = 0; id < tokenizer_.size(); ++id) {
    if (!tokenizer_.is_special(id)) ordinary_ids_.push_back(id);
  }
}

MaskedSequence Masker::mask(Random random, std::span<const int32_t> ids, const std::vector<bool>& word_starts) const {
  const Random choice = random("choice");
  const Random disguises = random("disguise");
  MaskedSequence masked{.input_ids = {ids.begin(), ids.end()}};
  bool chosen = false;
  for (int32_t at = 0; at < std::ssize(ids); ++at) {
    if (word_starts.empty() || word_starts.at(at)) chosen = choice.uniform(at) < rate_;
    if (!chosen || tokenizer_.is_special(ids[at])) continue;
    masked.input_ids[at] = disguise(ids[at], disguises(at));
    masked.positions.push_back(at);
    masked.targets.push_back(ids[at]);
  }
  return masked;
}

int32_t Masker::disguise(int32_t id, Random random) const {
  const double draw = random.uniform(0);
  if (draw < 0.8) return *tokenizer_.mask_id();
  return draw < 0.9 ? ordinary_ids_[random.below(ordinary_ids_.size(), 1)] : id;
}

}  // namespace lockstep
