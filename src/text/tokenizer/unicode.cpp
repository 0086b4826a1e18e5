#include "text/tokenizer/unicode.h"

#include <unicode/unistr.h>
#include <utf8proc.h>

#include <algorithm>
#include <span>

namespace lockstep {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

struct Range {
  char32_t first;
  char32_t last;
};

/// Unicode 8 has no punctuation, accent, format character or decomposition in these ranges, and later versions do.
constexpr auto kAfterUnicode8 = std::to_array<Range>({
    {0x61D, 0x61D},     {0x7FD, 0x7FD},     {0x890, 0x8E2},     {0x9FD, 0x9FE},     {0xA76, 0xA76},
    {0xAFA, 0xAFF},     {0xB55, 0xB55},     {0xC04, 0xC3C},     {0xC77, 0xC77},     {0xC84, 0xC84},
    {0xD00, 0xD00},     {0xD3B, 0xD3C},     {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},
    {0x1715, 0x1715},   {0x180F, 0x1886},   {0x1ABF, 0x1AEB},   {0x1B4E, 0x1B4F},   {0x1B7D, 0x1B7F},
    {0x1DF6, 0x1DFB},   {0x2E43, 0x2E5D},   {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},
    {0xA9BD, 0xA9BD},   {0x105C9, 0x105E4}, {0x10D24, 0x10F89}, {0x11070, 0x11074}, {0x110C2, 0x110CD},
    {0x111CF, 0x111CF}, {0x1123E, 0x11241}, {0x1133B, 0x1133B}, {0x11383, 0x1145E}, {0x11660, 0x1166C},
    {0x116B9, 0x116B9}, {0x1182F, 0x11FFF}, {0x12FF1, 0x1612F}, {0x16D68, 0x16F4F}, {0x16FE2, 0x16FF1},
    {0x1CF00, 0x1CF46}, {0x1E000, 0x1E6F5}, {0x1E944, 0x1E95F},
});

/// The combining marks among those that came with Unicode 9.
constexpr auto kMarksOfUnicode9 = std::to_array<Range>({
    {0x8D4, 0x8E1},
    {0x1DFB, 0x1DFB},
    {0x11442, 0x11446},
    {0x11C3F, 0x11C3F},
    {0x1E000, 0x1E02A},
    {0x1E944, 0x1E94A},
});

bool within(std::span<const Range> ranges, char32_t code) {
  if (code < ranges.front().first) return false;
  const auto range = std::ranges::lower_bound(ranges, code, {}, &Range::last);
  return range != ranges.end() && range->first <= code;
}

const utf8proc_property_t& property(char32_t code) { return *utf8proc_get_property(static_cast<int32_t>(code)); }

CharacterKind kind_of_category(int category) {
  if (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO) return CharacterKind::punctuation;
  if (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) return CharacterKind::space;
  if (category >= UTF8PROC_CATEGORY_CC && category <= UTF8PROC_CATEGORY_CO) return CharacterKind::control;
  return category == UTF8PROC_CATEGORY_MN ? CharacterKind::accent : CharacterKind::other;
}

}  // namespace

Character first_character(std::string_view text) {
  int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return size > 0 ? Character{static_cast<char32_t>(code), static_cast<int>(size)} : Character{kReplacement, 1};
}

Character last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && text.size() - start < 4 && is_continuation_byte(text[start])) --start;
  const Character last = first_character(text.substr(start));
  return start + last.size == text.size() ? last : Character{kReplacement, 1};
}

int32_t count_characters(std::string_view text) {
  int32_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix((text[0] & 0x80) == 0 ? 1 : first_character(text).size);
  return count;
}

std::u32string code_points(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const Character next = first_character(text);
    codes += next.code;
    text.remove_prefix(next.size);
  }
  return codes;
}

void append_character(std::string& text, char32_t code) {
  std::array<char, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(code), reinterpret_cast<uint8_t*>(bytes.data()));
  text.append(bytes.data(), size);
}

bool is_valid_utf8(std::string_view text) {
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.code >= 0x80 && next.size == 1) return false;
    text.remove_prefix(next.size);
  }
  return true;
}

std::string mend_utf8(std::string_view bytes) {
  std::string text;
  icu::UnicodeString::fromUTF8(bytes).toUTF8String(text);
  return text;
}

CharacterKind kind_of(char32_t code) {
  if (code < kAsciiKinds.size()) return kAsciiKinds[code];
  if (code == kReplacement) return CharacterKind::control;
  // These four have changed category since Unicode 8.
  if (code == 0x166D || code == 0x111C9) return CharacterKind::punctuation;
  if (code == 0x1734 || code == 0x1171E) return CharacterKind::accent;
  const CharacterKind kind = kind_of_category(property(code).category);
  return kind == CharacterKind::other || within(kAfterUnicode8, code) ? CharacterKind::other : kind;
}

bool is_white_space(char32_t code) {
  return code == '\v' || code == '\f' || code == 0x85 || kind_of(code) == CharacterKind::space;
}

std::string_view trim_end(std::string_view text) {
  while (!text.empty() && is_white_space(last_character(text).code)) text.remove_suffix(last_character(text).size);
  return text;
}

std::string_view trim_start(std::string_view text) {
  while (!text.empty() && is_white_space(first_character(text).code)) text.remove_prefix(first_character(text).size);
  return text;
}

bool is_word_character(char32_t code) {
  const int category = property(code).category;
  const bool joiner = code == 0x200C || code == 0x200D;
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC ||
         joiner;
}

bool is_number_character(char32_t code) {
  const int category = property(code).category;
  return category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO;
}

Decomposition decompose(char32_t code) {
  Decomposition parts{{static_cast<int32_t>(code)}, 1};
  if (code > 0xFFFF && within(kAfterUnicode8, code)) return parts;
  parts.size = static_cast<int>(utf8proc_decompose_char(parts.codes[0], parts.codes.data(), std::ssize(parts.codes),
                                                        UTF8PROC_DECOMPOSE, nullptr));
  return parts;
}

int combining_class(char32_t code) {
  const int order = property(code).combining_class;
  return order == 0 || (within(kAfterUnicode8, code) && !within(kMarksOfUnicode9, code)) ? 0 : order;
}

char32_t to_lower(char32_t code) { return utf8proc_tolower(static_cast<int32_t>(code)); }

}  // namespace lockstep
