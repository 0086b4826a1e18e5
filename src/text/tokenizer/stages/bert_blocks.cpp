#include "text/tokenizer/stages/bert_blocks.h"

namespace lockstep {
namespace {

size_t start_of_character(std::string_view text, size_t at) {
  while (is_continuation_byte(text[at])) --at;
  return at;
}

/// Where the word, or the run of spaces, that ends normalized text starts.
size_t start_of_last_run(std::string_view text) {
  if (text.ends_with(' ')) return text.find_last_not_of(' ') + 1;
  while (!text.empty()) {
    const Character last = last_character(text);
    if (ends_word(kind_of(last.code))) break;
    text.remove_suffix(last.size);
  }
  return text.size();
}

}  // namespace

size_t last_safe_cut(std::string_view text, const Lexicon& added) {
  if (text.size() <= added.longest()) return 0;
  size_t at = start_of_character(text, text.size() - added.longest() - 1);
  for (; at > 0; at = start_of_character(text, at - 1)) {
    const bool ends = text[at - 1] != ' ' && ends_word(kind_of(first_character(text.substr(at)).code));
    if (ends && !added.touches(text, at, at)) break;
  }
  return at;
}

void shorten_last_run(BertNormalizer& normalizer, const Lexicon& added) {
  constexpr size_t kTooLong = size_t{4} * (kLongestBertWord + 2);  // In bytes, whatever the characters are.
  const std::string_view text = normalizer.result();
  const size_t start = start_of_last_run(text);
  const size_t margin = added.longest() + (2 * kTooLong);
  if (text.size() - start < 3 * margin) return;
  const size_t first = start_of_character(text, start + margin);
  const size_t end = start_of_character(text, text.size() - margin);
  // No added token has a control character, so none can form across the seam.
  if (!added.touches(text, first - kTooLong, end)) normalizer.replace(first, end, text.back() == ' ' ? ' ' : '\x01');
}

}  // namespace lockstep
