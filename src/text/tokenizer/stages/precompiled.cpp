#include <openssl/evp.h>
#include <utf8proc.h>

#include <cstring>
#include <memory>

#include "text/tokenizer/stages/normalizer.h"
#include "text/tokenizer/unicode.h"

namespace lockstep {
namespace {

std::string from_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  bytes.resize(std::max(size, 0));
  return bytes;
}

/// Four bytes of size, the trie's units as the darts-clone library lays them out, and strings that each end in a zero.
class CharacterMap {
 public:
  CharacterMap(std::string_view bytes, const std::string& where) {
    uint32_t size = 0;
    if (bytes.size() > sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
    const bool fits = size > 0 && size % sizeof size == 0 && size <= bytes.size() - sizeof size;
    if (!fits || !is_valid_utf8(bytes.substr(sizeof size + size)))
      reject("{}: the normalizer's character map is damaged\nCopy the file again.", where);
    units_.resize(size / sizeof size);
    std::memcpy(units_.data(), bytes.data() + sizeof size, size);
    strings_ = bytes.substr(sizeof size + size);
  }

  /// What the shortest start of `text` that the map has becomes.
  std::optional<std::string_view> find(std::string_view text) const {
    constexpr uint32_t kIsValue = 1U << 31;
    size_t node = children_of(units_[0]);
    for (const unsigned char byte : text) {
      node ^= byte;
      if (byte == 0 || node >= units_.size() || (units_[node] & (kIsValue | 0xFF)) != byte) break;
      const bool has_value = (units_[node] & 0x100) != 0;
      node ^= children_of(units_[node]);
      if (!has_value || node >= units_.size()) continue;
      const size_t start = units_[node] & ~kIsValue;
      if (start >= strings_.size() || is_continuation_byte(strings_[start])) break;
      return strings_.c_str() + start;
    }
    return std::nullopt;
  }

 private:
  static size_t children_of(uint32_t unit) { return (unit >> 10) << ((unit & 0x200) != 0 ? 8 : 0); }

  std::vector<uint32_t> units_;
  std::string strings_;
};

/// The size of the extended grapheme cluster that `text` starts with.
size_t first_grapheme(std::string_view text) {
  if (text.size() == 1 || ((text[0] | text[1]) & 0x80) == 0) return text.starts_with("\r\n") ? 2 : 1;
  Character last = first_character(text);
  size_t size = last.size;
  for (int32_t state = 0; size < text.size(); size += last.size) {
    const Character next = first_character(text.substr(size));
    if (utf8proc_grapheme_break_stateful(static_cast<int32_t>(last.code), static_cast<int32_t>(next.code), &state))
      break;
    last = next;
  }
  return size;
}

/// Gives the characters that are written their origins as Hugging Face's library does: one for one while the old ones
/// last, and then that of the last.
class Realigner {
 public:
  Realigner(const AlignedText& in, AlignedText& out) : in_(in), out_(out) {}

  void keep(std::string_view character) {
    out_.append(character, take_origin());
    last_inserted_ = 0;
  }

  void replace(std::string_view old, std::string_view text) {
    int32_t left = count_characters(old);
    for (size_t size = 0; !text.empty(); text.remove_prefix(size), --left) {
      size = character_size(text[0]);
      out_.append(text.substr(0, size), left > 0 ? take_origin() : out_.origins.back());
      last_inserted_ = left > 0 ? 0 : size;
    }
    // It charges a removal to the character before. With none before, the origins that follow lag by it.
    if (left <= 0 || out_.text.empty()) return;
    std::fill_n(out_.origins.rbegin(), std::exchange(last_inserted_, 0), take_origin());
    while (--left > 0) take_origin();
  }

 private:
  int32_t take_origin() { return in_.origins[std::exchange(at_, at_ + character_size(in_.text[at_]))]; }

  const AlignedText& in_;
  AlignedText& out_;
  size_t at_ = 0;
  size_t last_inserted_ = 0;  ///< The size of the last character written, if it took the place of none.
};

void apply_map(const CharacterMap& map, const AlignedText& in, AlignedText& out) {
  constexpr size_t kLongestWhole = 5;  // In bytes. A longer grapheme is mapped a character at a time.
  Realigner writer(in, out);
  for (std::string_view rest = in.text; !rest.empty();) {
    std::string_view grapheme = rest.substr(0, first_grapheme(rest));
    rest.remove_prefix(grapheme.size());
    const bool is_cluster = grapheme.size() > character_size(grapheme[0]) && grapheme.size() <= kLongestWhole;
    if (const auto whole = is_cluster ? map.find(grapheme) : std::nullopt) {
      writer.replace(grapheme, *whole);
      continue;
    }
    while (!grapheme.empty()) {
      const std::string_view character = grapheme.substr(0, character_size(grapheme[0]));
      grapheme.remove_prefix(character.size());
      const auto mapped = map.find(character);
      mapped ? writer.replace(character, *mapped) : writer.keep(character);
    }
  }
}

}  // namespace

Normalizer read_precompiled(const Settings& normalizer) {
  const auto map =
      std::make_shared<const CharacterMap>(from_base64(normalizer.text("precompiled_charsmap")), normalizer.where);
  return [map](const AlignedText& in, AlignedText& out) { apply_map(*map, in, out); };
}

}  // namespace lockstep
