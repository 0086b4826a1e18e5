#include "text/tokenizer/tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/digest.h"
#include "base/error.h"
#include "text/tokenizer/splitter.h"
#include "text/tokenizer/tokenizer_files.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

/// Raise this whenever the same files come to give other ids, so that caches of tokens are rebuilt.
constexpr int kAlgorithmVersion = 1;

uint64_t digest_of(const TokenizerSpec& spec) {
  Digest digest;
  digest.add(kAlgorithmVersion).add(spec.vocabulary.size());
  for (int32_t id = 0; id < spec.size(); ++id) digest.add(spec.token(id));
  for (const AddedToken& token : spec.added) {
    digest.add(token.id)
        .add(token.special)
        .add(token.normalized)
        .add(token.single_word)
        .add(token.lstrip)
        .add(token.rstrip);
  }
  digest.add(spec.normalizer.lower_case).add(spec.normalizer.strip_accents).add(spec.normalizer.split_chinese);
  digest.add(spec.split_special_tokens).add(spec.truncate_left);
  return digest.add(spec.cls)
      .add(spec.sep)
      .add(spec.unknown)
      .add(spec.pad.value_or(-1))
      .add(spec.mask.value_or(-1))
      .value();
}

/// How many tokens each of two texts keeps, of `room` in all. Where both are cut, the longer gets the odd token, and
/// the second if they are as long.
std::pair<size_t, size_t> longest_first(size_t first, size_t second, size_t room) {
  if (first + second <= room) return {first, second};
  const size_t shorter = std::min({first, second, room / 2});
  return first > second ? std::pair(room - shorter, shorter) : std::pair(shorter, room - shorter);
}

/// Cuts the `size` tokens from `start` down to `kept`.
void truncate(Encoding& encoding, size_t start, size_t size, size_t kept, bool from_left) {
  if (kept == size) return;
  const auto first = static_cast<ptrdiff_t>(start + (from_left ? 0 : kept));
  const auto last = first + static_cast<ptrdiff_t>(size - kept);
  encoding.ids.erase(encoding.ids.begin() + first, encoding.ids.begin() + last);
  if (!encoding.offsets.empty())
    encoding.offsets.erase(encoding.offsets.begin() + first, encoding.offsets.begin() + last);
}

/// Whether a reader expects a space between the text so far and the next word.
bool needs_space(std::string_view text, std::string_view word) {
  if (text.empty()) return false;
  const char32_t before = last_character(text).code;
  const char32_t after = first_character(word).code;
  if (is_unspaced(before) || is_unspaced(after)) return false;
  constexpr std::u32string_view kOpening = U"([{\u201C";
  constexpr std::u32string_view kClosing = U".,!?;:%)]}\u201D";
  return kOpening.find(before) == std::u32string_view::npos && kClosing.find(after) == std::u32string_view::npos;
}

/// Makes "don '" into "don'" ahead of a "t", and returns whether it did.
bool close_contraction(std::string& text, std::string_view word) {
  static constexpr auto kEndings = std::to_array<std::string_view>({"s", "t", "d", "m", "ll", "re", "ve"});
  if (std::ranges::find(kEndings, word) == kEndings.end()) return false;
  for (const std::string_view apostrophe : {" '", " \u2019"}) {
    if (!text.ends_with(apostrophe)) continue;
    text.erase(text.size() - apostrophe.size(), 1);
    return true;
  }
  return false;
}

}  // namespace

class Tokenizer::State : public Splitter {
 public:
  explicit State(TokenizerSpec files) : Splitter(std::move(files)), digest(digest_of(spec())), special(spec().size()) {
    for (const AddedToken& token : spec().added) special[token.id] = token.special;
  }

  uint64_t digest;
  std::vector<bool> special;
};

Tokenizer Tokenizer::load(ModelSource& source, std::optional<bool> lower_case, const Log& log) {
  return Tokenizer(std::make_shared<const State>(read_tokenizer_files(source, lower_case, log)));
}

void Tokenizer::save(const std::filesystem::path& folder, int max_length) const {
  write_tokenizer_files(state_->spec(), folder, max_length);
}

Encoding Tokenizer::encode(std::string_view text, std::optional<std::string_view> pair,
                           const EncodeOptions& options) const {
  const int specials = pair ? 3 : 2;
  if (options.max_length && *options.max_length < specials) {
    reject("--max-length {}: too short: [CLS] and [SEP] alone take {} tokens", *options.max_length, specials);
  }
  Encoding encoding;
  std::vector<Span>* offsets = options.offsets ? &encoding.offsets : nullptr;
  const auto add_special = [&](int32_t id) {
    encoding.ids.push_back(id);
    if (offsets != nullptr) offsets->emplace_back();
  };
  const Wanted wanted{.most = options.max_length ? *options.max_length - specials : Wanted().most,
                      .last = state_->spec().truncate_left};
  const auto add_segment = [&](std::string_view segment) {
    const TokenCount found = state_->split(segment, wanted, encoding.ids, offsets);
    add_special(sep_id());
    return found;
  };
  encoding.ids.reserve(std::min((text.size() + pair.value_or("").size()) / 4, wanted.most) + specials);
  add_special(cls_id());
  TokenCount first = add_segment(text);
  TokenCount second = pair ? add_segment(*pair) : TokenCount();
  if (wanted.most % 2 == 1 && std::min(first.tokens, second.tokens) > wanted.most) {
    // The odd token goes to the longer text, so this one case needs both lengths.
    if (!first.is_exact) first.tokens = count(text);
    if (!second.is_exact) second.tokens = count(*pair);
  }

  const auto [first_kept, second_kept] = longest_first(first.tokens, second.tokens, wanted.most);
  const size_t first_held = std::min(first.tokens, wanted.most);
  truncate(encoding, first_held + 2, std::min(second.tokens, wanted.most), second_kept, wanted.last);
  truncate(encoding, 1, first_held, first_kept, wanted.last);
  encoding.truncated = first.tokens + second.tokens > wanted.most;
  if (encoding.truncated) encoding.ids.shrink_to_fit();  // A training set keeps its encodings.
  encoding.first_segment = static_cast<int32_t>(first_kept + 2);
  return encoding;
}

void Tokenizer::split(std::string_view text, std::vector<int32_t>& ids, std::vector<Span>* offsets) const {
  state_->split(text, {}, ids, offsets);
}

bool Tokenizer::split_start(std::string_view text, size_t most, std::vector<int32_t>& ids) const {
  return state_->split(text, {.most = most}, ids, nullptr).tokens <= most;
}

size_t Tokenizer::count(std::string_view text) const {
  std::vector<int32_t> none;
  return state_->split(text, {.most = 0, .last = true}, none, nullptr).tokens;
}

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  std::string text;
  for (const int32_t id : ids) {
    // A model's embedding table may be padded beyond its vocabulary.
    if (id < 0 || id >= size() || is_special(id) || token(id).empty()) continue;
    std::string_view piece = token(id);
    if (continues_word(id)) {
      piece.remove_prefix(Vocabulary::kContinuation.size());
    } else if (!close_contraction(text, piece) && needs_space(text, piece)) {
      text += ' ';
    }
    text += piece;
  }
  return text;
}

std::string_view Tokenizer::token(int32_t id) const {
  if (id < 0 || id >= size()) fail("token id {} is outside the vocabulary of {}", id, size());
  return state_->spec().token(id);
}

bool Tokenizer::is_special(int32_t id) const { return state_->special.at(id); }
bool Tokenizer::continues_word(int32_t id) const { return token(id).starts_with(Vocabulary::kContinuation); }
int32_t Tokenizer::size() const { return state_->spec().size(); }
int32_t Tokenizer::cls_id() const { return state_->spec().cls; }
int32_t Tokenizer::sep_id() const { return state_->spec().sep; }
int32_t Tokenizer::unknown_id() const { return state_->spec().unknown; }
std::optional<int32_t> Tokenizer::pad_id() const { return state_->spec().pad; }
std::optional<int32_t> Tokenizer::mask_id() const { return state_->spec().mask; }
bool Tokenizer::lower_case() const { return state_->spec().normalizer.lower_case; }
uint64_t Tokenizer::digest() const { return state_->digest; }

}  // namespace lockstep
