#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "text/tokenizer/unicode.h"

// The two ways in which a vocabulary spells bytes: GPT-2's alphabet, and SentencePiece's tokens such as <0x0A>.

namespace lockstep {

/// The letter for each byte. A visible character of Latin-1 is its own, and the others follow on from U+0100.
inline constexpr auto kByteLetters = [] {
  std::array<char16_t, 256> letters{};
  char16_t next = 0x100;
  for (char16_t byte = 0; byte < 0x100; ++byte)
    letters[byte] = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD) ? byte : next++;
  return letters;
}();

inline constexpr std::string_view kByteLevelSpace = "\u0120";
/// SentencePiece's sign for a space.
inline constexpr std::string_view kMetaspace = "\u2581";

/// The bytes that a token spells; or the token itself, if it is not in that alphabet.
std::string from_byte_letters(std::string_view token);

std::string byte_token(unsigned char byte);
std::optional<char> byte_of_token(std::string_view token);

}  // namespace lockstep
