#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// Characters as Hugging Face's tokenizers see them. Their tables are those of Unicode 8 for categories and of Unicode 9
// for decomposition, so a mark or a sign that is newer than that is an ordinary letter here too.

namespace lockstep {

struct Character {
  char32_t code = 0;
  int size = 1;  ///< In bytes.
};

constexpr bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

/// The size of the character that starts with this byte, in text that is known to be valid.
constexpr size_t character_size(char lead) {
  const auto byte = static_cast<unsigned char>(lead);
  return byte < 0x80 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

/// Of text that is not empty. A byte that is not valid UTF-8 reads as one U+FFFD.
Character first_character(std::string_view text);
Character last_character(std::string_view text);
int32_t count_characters(std::string_view text);
std::u32string code_points(std::string_view text);
void append_character(std::string& text, char32_t code);
bool is_valid_utf8(std::string_view text);
/// With one U+FFFD for each character that is cut short, and for each other byte that is not UTF-8.
std::string mend_utf8(std::string_view bytes);

enum class CharacterKind : uint8_t { other, space, control, punctuation, accent };

/// BERT counts all ASCII symbols as punctuation.
inline constexpr auto kAsciiKinds = [] {
  std::array<CharacterKind, 128> kinds{};
  for (int c = 0; c < 128; ++c) {
    const bool alphanumeric = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
    if (!alphanumeric) kinds[c] = c < ' ' || c == 127 ? CharacterKind::control : CharacterKind::punctuation;
  }
  for (const unsigned char c : {' ', '\t', '\n', '\r'}) kinds[c] = CharacterKind::space;
  return kinds;
}();

CharacterKind kind_of(char32_t code);
/// Unlike CharacterKind::space, this takes in the control characters that are white space.
bool is_white_space(char32_t code);
std::string_view trim_start(std::string_view text);
std::string_view trim_end(std::string_view text);
/// What `\w` matches in a regular expression.
bool is_word_character(char32_t code);
bool is_number_character(char32_t code);

/// The characters that BERT sets apart as words.
constexpr bool is_chinese(char32_t c) {
  return c >= 0x3400 && (c <= 0x4DBF || (c >= 0x4E00 && c <= 0x9FFF) || (c >= 0xF900 && c <= 0xFAFF) ||
                         (c >= 0x20000 && c <= 0x2A6DF) || (c >= 0x2A700 && c <= 0x2B81F) ||
                         (c >= 0x2B920 && c <= 0x2CEAF) || (c >= 0x2F800 && c <= 0x2FA1F));
}

/// Ideographs, kana and their punctuation: the characters that are written with no spaces between them.
constexpr bool is_unspaced(char32_t c) {
  return is_chinese(c) || (c >= 0x3001 && c <= 0x30FF) || (c >= 0xFF01 && c <= 0xFF9F) ||
         (c >= 0x20000 && c <= 0x3FFFF);
}

/// A character's canonical decomposition (NFD).
struct Decomposition {
  std::array<int32_t, 4> codes{};
  int size = 0;
};

Decomposition decompose(char32_t code);
/// 0 for a character that NFD never reorders.
int combining_class(char32_t code);
/// The simple, one-to-one mapping.
char32_t to_lower(char32_t code);

}  // namespace lockstep
