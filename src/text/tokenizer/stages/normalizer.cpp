#include "text/tokenizer/stages/normalizer.h"

#include <array>

#include "text/tokenizer/stages/pattern.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

Normalizer bert_normalizer(const BertSettings& settings) {
  return [settings](const AlignedText& in, AlignedText& out) {
    BertNormalizer normalizer;
    normalizer.start(settings, true, 0);
    std::string_view rest = in.text;
    normalizer.take(rest, rest.size());
    // Its origins count the characters of `in`, and never run backwards.
    size_t at = 0;
    for (int32_t character = 0, i = 0; const int32_t origin : normalizer.origins()) {
      for (; character < origin; ++character) at += character_size(in.text[at]);
      out.append(normalizer.result().substr(i++, 1), in.origins[at]);
    }
  };
}

Normalizer read_prepend(const Settings& settings) {
  return [prefix = settings.text("prepend")](const AlignedText& in, AlignedText& out) {
    if (!in.starts_in_word) out.append(prefix, in.origins[0]);
    out.copy(in, 0, in.size());
  };
}

Normalizer read_replace(const Settings& settings) {
  const Pattern pattern = Pattern::read(settings);
  if (pattern.may_match_nothing())
    reject("{}: a Replace whose pattern matches empty text is not supported", settings.where);
  return [pattern, content = settings.text("content")](const AlignedText& in, AlignedText& out) {
    std::vector<ByteRange> matches;
    pattern.find(in.text, matches);
    size_t done = 0;
    for (const ByteRange match : matches) {
      out.copy(in, std::exchange(done, match.end), match.first);
      out.append(content, in.origins[match.end - 1]);
    }
    out.copy(in, done, in.size());
  };
}

Normalizer read_strip(const Settings& settings) {
  return [left = settings.get("strip_left", true), right = settings.get("strip_right", true)](const AlignedText& in,
                                                                                              AlignedText& out) {
    const std::string_view rest = left ? trim_start(in.text) : in.text;
    const size_t first = in.size() - rest.size();
    out.copy(in, first, first + (right ? trim_end(rest) : rest).size());
  };
}

struct NormalizerKind {
  std::string_view name;
  Normalizer (*read)(const Settings&);
};

constexpr auto kNormalizers = std::to_array<NormalizerKind>({
    {"BertNormalizer", [](const Settings& settings) { return bert_normalizer(read_bert_settings(settings)); }},
    {"Lowercase",
     [](const Settings&) {
       return bert_normalizer({.strip_accents = false, .split_chinese = false, .clean_text = false});
     }},
    {"NFC", [](const Settings&) { return normal_form(false, true); }},
    {"NFD", [](const Settings&) { return normal_form(false, false); }},
    {"NFKC", [](const Settings&) { return normal_form(true, true); }},
    {"NFKD", [](const Settings&) { return normal_form(true, false); }},
    {"Precompiled", read_precompiled},
    {"Prepend", read_prepend},
    {"Replace", read_replace},
    {"Strip", read_strip},
    {"StripAccents", [](const Settings&) { return Normalizer(strip_accents); }},
});

}  // namespace

BertSettings read_bert_settings(const Settings& normalizer) {
  const bool lower_case = normalizer.get("lowercase", true);
  return {.lower_case = lower_case,
          .strip_accents = normalizer.get("strip_accents", lower_case),
          .split_chinese = normalizer.get("handle_chinese_chars", true),
          .clean_text = normalizer.get("clean_text", true)};
}

std::vector<Normalizer> read_normalizers(const Settings& stages) {
  std::vector<Normalizer> normalizers;
  for (const Settings& each : stages.components("normalizer", "normalizers"))
    normalizers.push_back(named_row(kNormalizers, each.text("type"), "normalizer", each.where).read(each));
  return normalizers;
}

}  // namespace lockstep
