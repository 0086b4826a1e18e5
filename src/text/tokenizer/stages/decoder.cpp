#include "text/tokenizer/stages/decoder.h"

#include <fmt/ranges.h>

#include <array>

#include "text/tokenizer/stages/byte_level.h"
#include "text/tokenizer/stages/pattern.h"
#include "text/tokenizer/stages/pre_tokenizer.h"
#include "text/tokenizer/unicode.h"
#include "text/tokenizer/vocabulary.h"

namespace lockstep {
namespace {

using Tokens = std::vector<std::string>;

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

/// WordPiece forgets the spaces, so this puts them where a reader expects them.
void join_word_pieces(Tokens& tokens) {
  std::string text;
  for (std::string_view piece : tokens) {
    if (piece.empty()) continue;
    if (piece.starts_with(Vocabulary::kContinuation)) {
      piece.remove_prefix(Vocabulary::kContinuation.size());
    } else if (!close_contraction(text, piece) && needs_space(text, piece)) {
      text += ' ';
    }
    text += piece;
  }
  tokens = {std::move(text)};
}

void join_byte_letters(Tokens& tokens) {
  std::string bytes;
  for (const std::string& token : tokens) bytes += from_byte_letters(token);
  tokens = {mend_utf8(bytes)};
}

/// A run of byte tokens becomes its text; or, if that is not UTF-8, a U+FFFD for each.
void join_byte_tokens(Tokens& tokens) {
  Tokens joined;
  std::string run;
  const auto end_run = [&] {
    if (!is_valid_utf8(run)) {
      joined.insert(joined.end(), run.size(), "\uFFFD");
    } else if (!run.empty()) {
      joined.push_back(run);
    }
    run.clear();
  };
  for (std::string& token : tokens) {
    if (const std::optional<char> byte = byte_of_token(token)) {
      run += *byte;
    } else {
      end_run();
      joined.push_back(std::move(token));
    }
  }
  end_run();
  tokens = std::move(joined);
}

Decoder join_with(std::string_view separator) {
  return [separator](Tokens& tokens) { tokens = {fmt::to_string(fmt::join(tokens, separator))}; };
}

void replace_matches(std::string& token, const Pattern& pattern, std::string_view content) {
  constexpr size_t kLongestResult = size_t{1} << 26;
  std::vector<ByteRange> matches;
  pattern.find(token, matches);
  if (token.size() + (matches.size() * content.size()) > kLongestResult)
    reject("--model: its tokenizer decodes to a text longer than {} bytes", kLongestResult);
  std::string result;
  size_t done = 0;
  for (const ByteRange match : matches) {
    result.append(token, done, match.first - done).append(content);
    done = match.end;
  }
  token = result.append(token, done);
}

Decoder read_replacing(const Settings& settings) {
  return [pattern = Pattern::read(settings), content = settings.text("content")](Tokens& tokens) {
    for (std::string& token : tokens) replace_matches(token, pattern, content);
  };
}

Decoder read_metaspace_decoder(const Settings& settings) {
  const Pattern sign = Pattern::literal(settings.get("replacement", std::string(kMetaspace)), settings.where);
  return [sign, was_prepended = read_prepend_scheme(settings) != PrependScheme::never](Tokens& tokens) {
    for (size_t i = 0; i < tokens.size(); ++i) replace_matches(tokens[i], sign, i == 0 && was_prepended ? "" : " ");
  };
}

Decoder read_stripping(const Settings& settings) {
  const std::string content = settings.text("content");
  if (content.empty()) reject("{}: the decoder Strip has no content", settings.where);
  return [content, start = settings.get("start", 0), stop = settings.get("stop", 0)](Tokens& tokens) {
    for (std::string& token : tokens) {
      std::string_view rest = token;
      for (int i = 0; i < start && rest.starts_with(content); ++i) rest.remove_prefix(content.size());
      for (int i = 0; i < stop && rest.ends_with(content); ++i) rest.remove_suffix(content.size());
      token = std::string(rest);
    }
  };
}

struct DecoderKind {
  std::string_view name;
  Decoder (*read)(const Settings&);
};

constexpr auto kDecoders = std::to_array<DecoderKind>({
    {"ByteFallback", [](const Settings&) { return Decoder(join_byte_tokens); }},
    {"ByteLevel", [](const Settings&) { return Decoder(join_byte_letters); }},
    {"Fuse", [](const Settings&) { return join_with(""); }},
    {"Metaspace", read_metaspace_decoder},
    {"Replace", read_replacing},
    {"Strip", read_stripping},
    {"WordPiece", [](const Settings&) { return Decoder(join_word_pieces); }},
});

}  // namespace

std::vector<Decoder> read_decoders(const Settings& stages) {
  if (stages.get("decoder", Json()).is_null()) return {join_with(" ")};
  std::vector<Decoder> decoders;
  for (const Settings& each : stages.components("decoder", "decoders"))
    decoders.push_back(named_row(kDecoders, each.text("type"), "decoder", each.where).read(each));
  return decoders;
}

}  // namespace lockstep
