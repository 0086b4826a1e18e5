#include "text/tokenizer/tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/digest.h"
#include "base/error.h"
#include "text/tokenizer/files/tokenizer_files.h"
#include "text/tokenizer/splitter.h"
#include "text/tokenizer/stages/byte_level.h"
#include "text/tokenizer/stages/decoder.h"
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
  if (spec.is_plain_bert()) {
    const BertSettings settings = *spec.bert_settings();
    digest.add(settings.lower_case).add(settings.strip_accents).add(settings.split_chinese);
  } else {
    digest.add(spec.stages.json.dump()).add_all(spec.scores).add_all(spec.merges);
    digest.add(spec.role("eos_token").value_or(-1));
  }
  digest.add(spec.split_special_tokens).add(spec.truncate_left);
  for (const char* role : {"cls_token", "sep_token", "unk_token", "pad_token", "mask_token"})
    digest.add(spec.role(role).value_or(-1));
  return digest.value();
}

/// How many tokens each of two texts keeps, of `room` in all. Where both are cut, the longer gets the odd token, and
/// the second if they are as long.
std::pair<size_t, size_t> longest_first(size_t first, size_t second, size_t room) {
  if (first + second <= room) return {first, second};
  const size_t shorter = std::min({first, second, room / 2});
  return first > second ? std::pair(room - shorter, shorter) : std::pair(shorter, room - shorter);
}

template <typename T>
std::span<const T> kept_of(const std::vector<T>& values, size_t kept, bool last) {
  return last ? std::span(values).last(kept) : std::span(values).first(kept);
}

void trim_white_space(std::span<Span> offsets, const std::u32string& text) {
  for (Span& span : offsets) {
    while (span.start < span.end && is_white_space(text[span.start])) ++span.start;
    while (span.start < span.end && is_white_space(text[span.end - 1])) --span.end;
  }
}

/// The bytes of text that a token stands for.
std::string bytes_of_token(std::string_view token, bool byte_level) {
  if (byte_level) return from_byte_letters(token);
  if (const std::optional<char> byte = byte_of_token(token)) return {*byte};
  std::string text(token);
  for (size_t at = 0; (at = text.find(kMetaspace, at)) != std::string::npos;) text.replace(at, kMetaspace.size(), " ");
  return text;
}

bool stands_apart(Character character) {
  if (character.code >= 0x80 && character.size == 1) return false;  // The end of a character that is not known.
  return is_white_space(character.code) || kind_of(character.code) == CharacterKind::punctuation ||
         is_chinese(character.code);
}

bool are_one_word(std::string_view before, std::string after) {
  if (before.empty() || after.empty()) return false;
  if (is_continuation_byte(after[0])) return true;
  // The first bytes of a character tell its script.
  after.append(3, '\xA0');
  const Character first = first_character(after);
  if (before == " ") return !is_white_space(first.code);
  return !stands_apart(last_character(before)) && !stands_apart(first);
}

}  // namespace

class Tokenizer::State {
 public:
  explicit State(TokenizerSpec files) : spec(std::move(files)) {
    for (const AddedToken& token : spec.added) special[token.id] = token.special;
    if (unknown) special[*unknown] = true;
  }

  TokenizerSpec spec;
  Splitter splitter{spec};
  Template frames = read_template(spec);
  std::vector<Decoder> decoders = read_decoders(spec.stages);
  uint64_t digest = digest_of(spec);
  std::vector<bool> special = std::vector<bool>(spec.size());
  bool is_word_piece = spec.model_type() == "WordPiece";
  bool is_byte_level = spec.is_byte_level();
  std::optional<int32_t> unknown = splitter.model().unknown_id();
  std::optional<int32_t> mask = spec.role("mask_token");
};

Tokenizer Tokenizer::load(ModelSource& source, std::optional<bool> lower_case, const Log& log) {
  return Tokenizer(std::make_shared<const State>(read_tokenizer_files(source, lower_case, log)));
}

void Tokenizer::save(const std::filesystem::path& folder, int max_length) const {
  write_tokenizer_files(state_->spec, folder, max_length);
}

Tokenizer Tokenizer::with_prefix_space() const {
  if (!state_->is_byte_level) return *this;
  TokenizerSpec spec = state_->spec;
  spec.set_prefix_space(true);
  return Tokenizer(std::make_shared<const State>(std::move(spec)));
}

Encoding Tokenizer::encode(std::string_view text, std::optional<std::string_view> pair,
                           const EncodeOptions& options) const {
  struct Part {
    std::vector<int32_t> ids;
    std::vector<Span> offsets;
    TokenCount found;
  };
  const Frame& around = frame(pair.has_value());
  const Wanted wanted{.most = options.max_length ? around.room(*options.max_length, 0) : Wanted().most,
                      .last = state_->spec.truncate_left};
  const auto split_part = [&](std::string_view each) {
    Part part;
    part.ids.reserve(std::min(each.size() / 3, wanted.most));
    if (options.offsets) part.offsets.reserve(part.ids.capacity());
    const TokenSink sink(wanted, part.ids, options.offsets ? &part.offsets : nullptr);
    part.found = state_->splitter.split(each, Place::alone, state_->frames.trimming, sink);
    return part;
  };
  Part first = split_part(text);
  Part second = pair ? split_part(*pair) : Part();
  if (wanted.most % 2 == 1 && std::min(first.found.tokens, second.found.tokens) > wanted.most) {
    // The odd token goes to the longer text, so this one case needs both lengths.
    if (!first.found.is_exact) first.found.tokens = count(text);
    if (!second.found.is_exact) second.found.tokens = count(*pair);
  }

  const auto [first_kept, second_kept] = longest_first(first.found.tokens, second.found.tokens, wanted.most);
  Encoding encoding =
      around.around(kept_of(first.ids, first_kept, wanted.last), kept_of(second.ids, second_kept, wanted.last));
  if (options.offsets) {
    encoding.offsets = around.offsets_around(kept_of(first.offsets, first_kept, wanted.last),
                                             kept_of(second.offsets, second_kept, wanted.last));
  }
  encoding.truncated = first.found.tokens + second.found.tokens > wanted.most;
  return encoding;
}

void Tokenizer::split(std::string_view text, std::vector<int32_t>& ids, std::vector<Span>* offsets, Place place) const {
  const TokenCount found = state_->splitter.split(text, place, std::nullopt, {{}, ids, offsets});
  if (offsets != nullptr && !state_->is_word_piece)
    trim_white_space(std::span(*offsets).last(found.tokens), code_points(text));
}

bool Tokenizer::split_start(std::string_view text, size_t most, std::vector<int32_t>& ids) const {
  return state_->splitter.split(text, Place::alone, std::nullopt, {{.most = most}, ids, nullptr}).tokens <= most;
}

size_t Tokenizer::count(std::string_view text) const {
  std::vector<int32_t> none;
  return state_->splitter.split(text, Place::alone, std::nullopt, {{.most = 0, .last = true}, none, nullptr}).tokens;
}

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  std::vector<std::string> tokens;
  for (const int32_t id : ids) {
    // A model's embedding table may be padded beyond its vocabulary.
    if (id >= 0 && id < size() && !is_special(id)) tokens.emplace_back(token(id));
  }
  for (const Decoder& decoder : state_->decoders) decoder(tokens);
  std::string text;
  for (const std::string& part : tokens) text += part;
  return text;
}

std::string_view Tokenizer::token(int32_t id) const {
  if (id < 0 || id >= size()) fail("token id {} is outside the vocabulary of {}", id, size());
  return state_->spec.token(id);
}

std::string Tokenizer::readable(int32_t id) const {
  const std::string text = bytes_of_token(token(id), state_->is_byte_level);
  const bool has_text = !state_->is_word_piece && is_valid_utf8(text) && !trim_start(text).empty();
  return std::string(has_text ? trim_start(text) : token(id));
}

bool Tokenizer::continues_word(int32_t before, int32_t id) const {
  if (state_->is_word_piece) return token(id).starts_with(Vocabulary::kContinuation);
  const auto bytes_of = [&](int32_t each) {
    return is_special(each) ? "" : bytes_of_token(token(each), state_->is_byte_level);
  };
  return are_one_word(bytes_of(before), bytes_of(id));
}

int32_t Tokenizer::end_id() const {
  if (!frame().closing.empty()) return frame().closing.back();
  if (const std::optional<int32_t> id = state_->spec.role("eos_token")) return *id;
  reject("--model: its tokenizer has no token that ends a text\nName one as \"eos_token\" in tokenizer_config.json.");
}

const Frame& Tokenizer::frame(bool pair) const { return pair ? state_->frames.pair : state_->frames.single; }
bool Tokenizer::is_special(int32_t id) const { return state_->special.at(id); }
int32_t Tokenizer::size() const { return state_->spec.size(); }
std::optional<int32_t> Tokenizer::unknown_id() const { return state_->unknown; }
std::optional<int32_t> Tokenizer::pad_id() const { return state_->spec.role("pad_token"); }
std::optional<int32_t> Tokenizer::mask_id() const { return state_->mask; }
bool Tokenizer::lower_case() const { return state_->spec.lower_cases(); }
uint64_t Tokenizer::digest() const { return state_->digest; }

}  // namespace lockstep
