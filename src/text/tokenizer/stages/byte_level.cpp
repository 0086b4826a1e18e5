#include "text/tokenizer/stages/byte_level.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace lockstep {

std::string from_byte_letters(std::string_view token) {
  static constexpr auto kBytes = [] {
    std::array<int16_t, 0x144> bytes{};
    bytes.fill(-1);
    for (int16_t byte = 0; byte < 0x100; ++byte) bytes[kByteLetters[byte]] = byte;
    return bytes;
  }();
  std::string bytes;
  for (const char32_t letter : code_points(token)) {
    if (letter >= kBytes.size() || kBytes[letter] < 0) return std::string(token);
    bytes += static_cast<char>(kBytes[letter]);
  }
  return bytes;
}

std::string byte_token(unsigned char byte) { return fmt::format("<0x{:02X}>", byte); }

std::optional<char> byte_of_token(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace lockstep
