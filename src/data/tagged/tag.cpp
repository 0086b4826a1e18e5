#include "data/tagged/tag.h"

#include <cctype>

#include "base/error.h"

namespace lockstep {

std::string Tag::name() const {
  return letter == 'O' || type == kNoType ? std::string(1, letter) : fmt::format("{}-{}", letter, type);
}

std::optional<Tag> parse_tag(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const auto letter = static_cast<char>(std::toupper(static_cast<uint8_t>(text.front())));
  if (letter == 'O' && text.size() == 1) return Tag{};
  if (std::string_view("BIMELSU").find(letter) == std::string_view::npos) return std::nullopt;
  if (text.size() == 1) return Tag{letter, std::string(kNoType)};
  // "B-LOC,I-LOC" and "B-LOC|B-ORG" are several tags.
  if (text.size() < 3 || (text[1] != '-' && text[1] != '_') || text.find_first_of(",|") != std::string_view::npos) {
    return std::nullopt;
  }
  return Tag{letter, std::string(text.substr(2))};
}

Tag require_tag(std::string_view text, const std::string& where) {
  if (auto tag = parse_tag(text)) return std::move(*tag);
  reject("{}: {} is not a tag\nExpected O, or one of B, I, M, E, L, S and U with a hyphen and a type, such as B-PER.",
         where, quote(text));
}

}  // namespace lockstep
