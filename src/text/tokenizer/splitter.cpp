#include "text/tokenizer/splitter.h"

#include <algorithm>
#include <utility>

#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

constexpr int32_t kLongestWord = 100;  ///< In characters. A longer word is unknown.

Lexicon lexicon_of(const TokenizerSpec& spec, bool normalized) {
  std::vector<Lexicon::Entry> entries;
  Normalizer normalizer;
  for (int32_t i = 0; i < std::ssize(spec.added); ++i) {
    const AddedToken& token = spec.added[i];
    if (token.normalized != normalized) continue;
    entries.push_back(
        {std::string(normalized ? normalizer.normalize(token.content, spec.normalizer, false) : token.content), i});
  }
  return Lexicon(std::move(entries));
}

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && is_word_character(last_character(before).code)) ||
         (!after.empty() && is_word_character(first_character(after).code));
}

}  // namespace

/// Collects tokens, and turns their places in the normalized text into offsets in the original.
class Splitter::Output {
 public:
  Output(std::vector<int32_t>& ids, std::vector<Span>* offsets) : ids_(ids), offsets_(offsets) {}

  /// Starts on the next stretch of the original text.
  std::string_view normalize(std::string_view original, const NormalizerSettings& settings) {
    start_ = advance(original);
    normalized_ = normalizer_.normalize(original, settings, offsets_ != nullptr);
    return normalized_;
  }

  /// A token that is the next stretch of the original text.
  void add_original(int32_t id, std::string_view original) {
    ids_.push_back(id);
    const int32_t start = advance(original);
    if (offsets_ != nullptr) offsets_->push_back({start, end_});
  }

  /// `part` lies in what `normalize` last returned.
  void add(int32_t id, std::string_view part) {
    ids_.push_back(id);
    if (offsets_ == nullptr) return;
    const int32_t* origins = normalizer_.origins().data() + (part.data() - normalized_.data());
    offsets_->push_back({start_ + origins[0], start_ + origins[part.size() - 1] + 1});
  }

  void take_back(size_t count) {
    ids_.resize(ids_.size() - count);
    if (offsets_ != nullptr) offsets_->resize(offsets_->size() - count);
  }

 private:
  static Normalizer& thread_normalizer() {
    thread_local Normalizer normalizer;  // So that a steady stream of texts allocates nothing.
    return normalizer;
  }

  int32_t advance(std::string_view original) {
    return std::exchange(end_, offsets_ != nullptr ? end_ + count_characters(original) : 0);
  }

  std::vector<int32_t>& ids_;
  std::vector<Span>* offsets_;
  Normalizer& normalizer_ = thread_normalizer();
  std::string_view normalized_;
  int32_t start_ = 0;  ///< Of the stretch that was normalized, in code points.
  int32_t end_ = 0;    ///< Of all that has been seen.
};

Splitter::Splitter(TokenizerSpec spec)
    : spec_(std::move(spec)), in_original_(lexicon_of(spec_, false)), in_normalized_(lexicon_of(spec_, true)) {}

template <typename OnText, typename OnToken>
void Splitter::split_at_added_tokens(std::string_view text, const Lexicon& tokens, OnText on_text,
                                     OnToken on_token) const {
  size_t done = 0;
  size_t at = 0;
  while (const Lexicon::Entry* match = tokens.find(text, at)) {
    const AddedToken& token = spec_.added[match->value];
    const std::string_view before = text.substr(0, at);
    const std::string_view after = text.substr(at + match->text.size());
    at += match->text.size();
    if ((token.special && spec_.split_special_tokens) || (token.single_word && touches_word(before, after))) continue;
    // A token may start with a space that the one before it has taken in.
    const size_t start = std::max(done, (token.lstrip ? trim_end(before) : before).size());
    const size_t end = text.size() - (token.rstrip ? trim_start(after) : after).size();
    if (end <= start) continue;
    on_text(text.substr(done, start - done));
    on_token(token.id, text.substr(start, end - start));
    done = end;
  }
  on_text(text.substr(done));
}

void Splitter::split(std::string_view text, std::vector<int32_t>& ids, std::vector<Span>* offsets) const {
  Output output(ids, offsets);
  const auto split_stretch = [&](std::string_view stretch) {
    split_at_added_tokens(
        output.normalize(stretch, spec_.normalizer), in_normalized_,
        [&](std::string_view words) { split_words(words, output); },
        [&](int32_t id, std::string_view part) { output.add(id, part); });
  };
  split_at_added_tokens(text, in_original_, split_stretch,
                        [&](int32_t id, std::string_view part) { output.add_original(id, part); });
}

void Splitter::split_words(std::string_view normalized, Output& output) const {
  size_t word = 0;
  for (size_t at = 0; at < normalized.size();) {
    const auto byte = static_cast<unsigned char>(normalized[at]);
    const Character next = byte < 0x80 ? Character{byte, 1} : first_character(normalized.substr(at));
    const CharacterKind kind = byte < 0x80 ? kAsciiKinds[byte] : kind_of(next.code);
    if (kind == CharacterKind::space || kind == CharacterKind::punctuation) {
      if (at > word) split_word(normalized.substr(word, at - word), output);
      if (kind == CharacterKind::punctuation) split_word(normalized.substr(at, next.size), output);
      word = at + next.size;
    }
    at += next.size;
  }
  if (word < normalized.size()) split_word(normalized.substr(word), output);
}

void Splitter::split_word(std::string_view word, Output& output) const {
  if (word.size() > kLongestWord && count_characters(word) > kLongestWord) return output.add(spec_.unknown, word);
  size_t pieces = 0;
  for (std::string_view rest = word; !rest.empty(); ++pieces) {
    const auto piece = spec_.vocabulary.longest_piece(rest, pieces > 0);
    if (!piece) {
      output.take_back(pieces);
      return output.add(spec_.unknown, word);
    }
    output.add(piece->id, rest.substr(0, piece->size));
    rest.remove_prefix(piece->size);
  }
}

}  // namespace lockstep
