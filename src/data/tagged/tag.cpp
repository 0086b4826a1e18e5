#include "data/tagged/tag.h"

#include <cctype>

#include "base/error.h"
#include "data/cells.h"

namespace lockstep {

std::string Tag::name() const {
  return letter == 'O' || type == kNoType ? std::string(1, letter) : fmt::format("{}-{}", letter, type);
}

std::optional<Tag> parse_tag_name(std::string_view name) {
  if (name.empty()) return std::nullopt;
  const auto letter = static_cast<char>(std::toupper(static_cast<uint8_t>(name.front())));
  if (letter == 'O' && name.size() == 1) return Tag{};
  if (std::string_view("BIMELSU").find(letter) == std::string_view::npos) return std::nullopt;
  if (name.size() == 1) return Tag{letter, std::string(kNoType)};
  if (name.size() < 3 || (name[1] != '-' && name[1] != '_')) return std::nullopt;
  return Tag{letter, std::string(name.substr(2))};
}

std::optional<Tag> parse_tag(std::string_view text) {
  for (size_t sign = text.find_first_of(",|"); sign != std::string_view::npos;) {
    const size_t start = sign + 1;
    sign = text.find_first_of(",|", start);
    const std::string_view part = trim_cell(text.substr(start, sign - start));
    const bool capital = !part.empty() && std::isupper(static_cast<uint8_t>(part.front())) != 0;
    if (part == "O" || (capital && part.size() > 1 && parse_tag_name(part))) return std::nullopt;
  }
  return parse_tag_name(text);
}

void reject_tag(std::string_view text, const std::string& where, std::string_view advice) {
  reject(
      "{}: {} is not a tag\nExpected O, or one of B, I, M, E, L, S and U with a hyphen and a type, such as B-PER.{}{}",
      where, quote(text), advice.empty() ? "" : "\n", advice);
}

}  // namespace lockstep
