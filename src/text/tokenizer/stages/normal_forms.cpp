#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include <algorithm>

#include "text/tokenizer/stages/normalizer.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

/// Unicode never changes how a character is normalized, so its old tables are today's without the newer characters.
bool is_in_unicode9(UChar32 code) {
  UVersionInfo age{};
  u_charAge(code, age);
  return age[0] <= 9;
}

/// A character of a normal form.
struct FormPart {
  UChar32 code;
  int order;     ///< Its combining class.
  int replaces;  ///< How many characters of the input it stands for: 0 for the later parts of one.
};

std::vector<FormPart> decomposed(std::string_view text, const icu::Normalizer2& form) {
  std::vector<FormPart> parts;
  const auto add = [&](UChar32 code, int replaces) {
    const int order = form.getCombiningClass(code);
    parts.push_back({code, order != 0 && is_in_unicode9(code) ? order : 0, replaces});
  };
  icu::UnicodeString mapping;
  for (const char32_t character : code_points(text)) {
    const auto code = static_cast<UChar32>(character);
    if (form.getDecomposition(code, mapping) == 0 || !is_in_unicode9(code)) {
      add(code, 1);
      continue;
    }
    for (int32_t i = 0; i < mapping.length(); i = mapping.moveIndex32(i, 1)) add(mapping.char32At(i), i == 0 ? 1 : 0);
  }
  for (auto run = parts.begin(); run != parts.end();) {
    const auto end = std::ranges::find(run, parts.end(), 0, &FormPart::order);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, &FormPart::order);
    run = end == parts.end() ? end : end + 1;
  }
  return parts;
}

void compose(std::vector<FormPart>& parts, const icu::Normalizer2& form) {
  size_t kept = 0;
  std::optional<size_t> starter;
  for (const FormPart part : parts) {
    const bool reaches = starter && (*starter + 1 == kept || parts[kept - 1].order < part.order);
    const UChar32 both = reaches ? form.composePair(parts[*starter].code, part.code) : -1;
    if (both >= 0 && is_in_unicode9(both)) {
      parts[*starter].code = both;
      parts[*starter].replaces += part.replaces;
      continue;
    }
    if (part.order == 0) starter = kept;
    parts[kept++] = part;
  }
  parts.resize(kept);
}

}  // namespace

Normalizer normal_form(bool compatible, bool composed) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* form = icu::Normalizer2::getInstance(nullptr, compatible ? "nfkc" : "nfc",
                                                               composed ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, status);
  if (U_FAILURE(status) != 0) fail("ICU has no tables for Unicode's normal forms: {}", u_errorName(status));
  return [form, composed](const AlignedText& in, AlignedText& out) {
    UErrorCode ignored = U_ZERO_ERROR;
    if (form->isNormalizedUTF8(in.text, ignored) != 0) return out.copy(in, 0, in.size());
    std::vector<FormPart> parts = decomposed(in.text, *form);
    if (composed) compose(parts, *form);
    // Marks move and their origins stay, so offsets never run backwards.
    size_t at = 0;
    std::string bytes;
    for (const FormPart& part : parts) {
      bytes.clear();
      append_character(bytes, part.code);
      out.append(bytes, in.origins[part.replaces > 0 || at == 0 ? at : at - 1]);
      for (int i = 0; i < part.replaces; ++i) at += character_size(in.text[at]);
    }
  };
}

void strip_accents(const AlignedText& in, AlignedText& out) {
  const auto is_mark = [](UChar32 code) {
    if (code == 0x1CF2 || code == 0x1CF3) return true;  // Letters since Unicode 12.
    return (U_GET_GC_MASK(code) & U_GC_M_MASK) != 0 && is_in_unicode9(code) && code != 0x111C9;
  };
  size_t done = 0;
  for (size_t at = 0; at < in.size(); at += character_size(in.text[at])) {
    if (character_size(in.text[at]) == 1) continue;
    const Character next = first_character(std::string_view(in.text).substr(at));
    if (is_mark(static_cast<UChar32>(next.code))) out.copy(in, std::exchange(done, at + next.size), at);
  }
  out.copy(in, done, in.size());
}

}  // namespace lockstep
