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

/// The inverse of `Tag::name`, whatever the type holds. Takes `b-PER` and `B_PER` too. Nothing if `name` is no tag.
std::optional<Tag> parse_tag_name(std::string_view name);

/// The same for a cell of a user's file, where `B-LOC,I-LOC` and `B-LOC|B-ORG` are several tags, and so not one.
std::optional<Tag> parse_tag(std::string_view text);

/// Throws the InputError for a `text` that is no tag. It starts with `where` and ends with `advice`.
[[noreturn]] void reject_tag(std::string_view text, const std::string& where, std::string_view advice = "");

}  // namespace lockstep
