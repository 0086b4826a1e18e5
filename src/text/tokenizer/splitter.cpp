#include "text/tokenizer/splitter.h"

#include <algorithm>
#include <utility>

#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

constexpr int32_t kLongestWord = 100;  ///< In characters. A longer word is unknown.
constexpr size_t kBlockBytes = 4096;

Lexicon lexicon_of(const TokenizerSpec& spec, bool normalized) {
  std::vector<Lexicon::Entry> entries;
  Normalizer normalizer;
  for (int32_t i = 0; i < std::ssize(spec.added); ++i) {
    const AddedToken& token = spec.added[i];
    if (token.normalized != normalized) continue;
    std::string_view content = token.content;
    normalizer.start(spec.normalizer, false, 0);
    normalizer.take(content, content.size());
    entries.push_back({normalized ? std::string(normalizer.result()) : token.content, i});
  }
  return Lexicon(std::move(entries));
}

bool touches_word(std::string_view before, std::string_view after) {
  return (!before.empty() && is_word_character(last_character(before).code)) ||
         (!after.empty() && is_word_character(first_character(after).code));
}

bool ends_word(CharacterKind kind) { return kind == CharacterKind::space || kind == CharacterKind::punctuation; }

size_t start_of_character(std::string_view text, size_t at) {
  while (is_continuation_byte(text[at])) --at;
  return at;
}

/// The last place in normalized text where a cut changes no token and no offset, whatever follows; 0 if there is none.
/// That is the end of a word or a sign, where no added token could look across.
size_t last_safe_cut(std::string_view text, const Lexicon& added) {
  if (text.size() <= added.longest()) return 0;
  size_t at = start_of_character(text, text.size() - added.longest() - 1);
  for (; at > 0; at = start_of_character(text, at - 1)) {
    const bool ends = text[at - 1] != ' ' && ends_word(kind_of(first_character(text.substr(at)).code));
    if (ends && !added.touches(text, at, at)) break;
  }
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

/// Drops the middle of an endless word or run of spaces, which has no safe cut. Only its two ends can show in a token.
void shorten_last_run(Normalizer& normalizer, const Lexicon& added) {
  constexpr size_t kTooLong = size_t{4} * (kLongestWord + 2);  // In bytes, whatever the characters are.
  const std::string_view text = normalizer.result();
  const size_t start = start_of_last_run(text);
  const size_t margin = added.longest() + (2 * kTooLong);
  if (text.size() - start < 3 * margin) return;
  const size_t first = start_of_character(text, start + margin);
  const size_t end = start_of_character(text, text.size() - margin);
  // No added token has a control character, so none can form across the seam.
  if (!added.touches(text, first - kTooLong, end)) normalizer.replace(first, end, text.back() == ' ' ? ' ' : '\x01');
}

}  // namespace

/// Keeps the wanted tokens, and turns their places in the normalized text into offsets in the original.
class Splitter::Output {
 public:
  Output(const Wanted& wanted, std::vector<int32_t>& ids, std::vector<Span>* offsets)
      : wanted_(wanted), ids_(ids), offsets_(offsets), first_(ids.size()) {}

  /// For the next stretch of the original text.
  Normalizer& start_stretch(const NormalizerSettings& settings) {
    normalizer_.start(settings, offsets_ != nullptr, position_);
    return normalizer_;
  }
  void end_stretch() { position_ = normalizer_.next_origin(); }

  /// A token that is the next stretch of the original text.
  void add_original(int32_t id, std::string_view original) {
    ids_.push_back(id);
    if (offsets_ == nullptr) return;
    const int32_t start = std::exchange(position_, position_ + count_characters(original));
    offsets_->push_back({start, position_});
  }

  /// `part` lies in the normalizer's result.
  void add(int32_t id, std::string_view part) {
    ids_.push_back(id);
    if (offsets_ == nullptr) return;
    const int32_t* origins = normalizer_.origins().data() + (part.data() - normalizer_.result().data());
    offsets_->push_back({origins[0], origins[part.size() - 1] + 1});
  }

  void take_back(size_t count) {
    ids_.resize(ids_.size() - count);
    if (offsets_ != nullptr) offsets_->resize(offsets_->size() - count);
  }

  /// Whether the rest of the text can be passed over. Call it between words.
  bool stops() {
    if (wanted_.last && held() / 2 > wanted_.most) drop_unwanted();
    stopped_ = !wanted_.last && held() > wanted_.most;
    return stopped_;
  }

  TokenCount finish() {
    if (held() > wanted_.most) drop_unwanted();
    return {held() + dropped_, !stopped_};
  }

 private:
  static Normalizer& thread_normalizer() {
    thread_local Normalizer normalizer;  // So that a steady stream of texts allocates nothing.
    return normalizer;
  }

  size_t held() const { return ids_.size() - first_; }

  void drop_unwanted() {
    const size_t count = held() - wanted_.most;
    dropped_ += count;
    if (!wanted_.last) return take_back(count);
    const auto drop_first = [from_end = static_cast<ptrdiff_t>(held()), count](auto& values) {
      values.erase(values.end() - from_end, values.end() - from_end + static_cast<ptrdiff_t>(count));
    };
    drop_first(ids_);
    if (offsets_ != nullptr) drop_first(*offsets_);
  }

  Wanted wanted_;
  std::vector<int32_t>& ids_;
  std::vector<Span>* offsets_;
  Normalizer& normalizer_ = thread_normalizer();
  size_t first_;  ///< Of this text's tokens, in `ids_`.
  size_t dropped_ = 0;
  bool stopped_ = false;
  int32_t position_ = 0;  ///< In code points, after the last stretch.
};

Splitter::Splitter(TokenizerSpec spec)
    : spec_(std::move(spec)), in_original_(lexicon_of(spec_, false)), in_normalized_(lexicon_of(spec_, true)) {}

template <typename OnText, typename OnToken>
void Splitter::split_at_added_tokens(std::string_view text, const Lexicon& tokens, Output& output, OnText on_text,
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
    if (output.stops()) return;
    on_token(token.id, text.substr(start, end - start));
    done = end;
  }
  on_text(text.substr(done));
}

TokenCount Splitter::split(std::string_view text, const Wanted& wanted, std::vector<int32_t>& ids,
                           std::vector<Span>* offsets) const {
  Output output(wanted, ids, offsets);
  split_at_added_tokens(
      text, in_original_, output, [&](std::string_view stretch) { split_stretch(stretch, output); },
      [&](int32_t id, std::string_view part) { output.add_original(id, part); });
  return output.finish();
}

void Splitter::split_stretch(std::string_view original, Output& output) const {
  Normalizer& normalizer = output.start_stretch(spec_.normalizer);
  while (!original.empty() && !output.stops()) {
    // Where text can be neither cut nor shortened, the blocks grow, so that the time stays linear.
    normalizer.take(original, std::max(kBlockBytes, normalizer.result().size()));
    const std::string_view text = normalizer.result();
    const size_t cut = original.empty() ? text.size() : last_safe_cut(text, in_normalized_);
    split_at_added_tokens(
        text.substr(0, cut), in_normalized_, output, [&](std::string_view words) { split_words(words, output); },
        [&](int32_t id, std::string_view part) { output.add(id, part); });
    normalizer.erase(0, cut);
    shorten_last_run(normalizer, in_normalized_);
  }
  output.end_stretch();
}

void Splitter::split_words(std::string_view normalized, Output& output) const {
  size_t word = 0;
  for (size_t at = 0; at < normalized.size();) {
    const auto byte = static_cast<unsigned char>(normalized[at]);
    const Character next = byte < 0x80 ? Character{byte, 1} : first_character(normalized.substr(at));
    const CharacterKind kind = byte < 0x80 ? kAsciiKinds[byte] : kind_of(next.code);
    if (ends_word(kind)) {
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
