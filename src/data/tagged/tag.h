#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

/// A typed range, end exclusive. Whoever holds one says whether it counts code points, words or units.
struct Entity {
  int32_t start = 0;
  int32_t end = 0;
  std::string type;
  auto operator<=>(const Entity&) const = default;
};

/// The type of a tag that is a letter alone, as in word segmentation. seqeval calls it the same.
constexpr std::string_view kNoType = "_";

/// `O`, or a letter and a type, such as `B-PER`.
struct Tag {
  char letter = 'O';  ///< One of O, B, I, M, E, L, S and U.
  std::string type;   ///< Empty for O.

  std::string name() const;
  bool operator==(const Tag&) const = default;
};

/// Takes `b-PER` and `B_PER` too. Nothing if `text` is no tag.
std::optional<Tag> parse_tag(std::string_view text);

/// The same, but throws an InputError that starts with `where`.
Tag require_tag(std::string_view text, const std::string& where);

}  // namespace lockstep
