#include "data/tagged/tag_reader.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/numbers.h"
#include "data/cells.h"

namespace lockstep {

TagReader::TagReader(const std::optional<std::string>& labels)
    : names_(split_at_commas(labels.value_or(""))), sorted_(names_) {
  std::ranges::sort(sorted_);
  if (const auto twice = std::ranges::adjacent_find(sorted_); twice != sorted_.end())
    reject("--labels: {} is there twice\nGive each number's name once, in order from 0.", quote(*twice));
}

const std::string* TagReader::name_of(std::string_view cell) const {
  if (cell.ends_with(".0")) cell.remove_suffix(2);  // As pandas writes a column that has a gap.
  const std::optional<int64_t> number = names_.empty() ? std::nullopt : parse_integer(cell);
  return number && *number >= 0 && *number < std::ssize(names_) ? &names_[*number] : nullptr;
}

std::optional<Tag> TagReader::parse(std::string_view cell) const {
  if (const std::string* name = name_of(cell)) cell = *name;
  if (std::optional<Tag> tag = parse_tag(cell)) return tag;
  if (!std::ranges::binary_search(sorted_, cell)) return std::nullopt;
  return Tag{'I', std::string(cell)};
}

void TagReader::refuse(std::string_view cell, const std::string& where, std::string_view advice) const {
  if (!is_number(cell)) {
    reject_tag(cell, where,
               fmt::format("If no tag has such a letter, list them all, as in --labels O,PER,LOC.{}", advice));
  }
  if (names_.empty()) {
    reject("{}: the tag {} is a number\nName the numbers, in order from 0, as in --labels O,B-PER,I-PER.", where, cell);
  }
  reject("{}: the tag {} has no name\n--labels names the numbers from 0 to {}.", where, cell, names_.size() - 1);
}

void settle_bare_letters(std::span<TaggedSentence> sentences, Accounting& accounting) {
  std::set<char> bare;
  bool typed = false;
  bool outside = false;
  for (const TaggedSentence& sentence : sentences) {
    for (const Tag& tag : sentence.tags) {
      if (tag.type == kNoType) bare.insert(tag.letter);
      outside |= tag.letter == 'O';
      typed |= tag.letter != 'O' && tag.type != kNoType;
    }
  }
  if (bare.contains('U') && !bare.contains('L') && (typed || !outside)) {
    bare.erase('U');
    for (TaggedSentence& sentence : sentences)
      std::ranges::replace(sentence.tags, Tag{'U', std::string(kNoType)}, Tag{});
    accounting.warn(
        "the tag U has no type, so it is read as O: outside any entity\n"
        "For an entity of one word, write it with a type, as in U-PER.");
  }
  if (typed && !bare.empty()) {
    accounting.warn(
        "the tag {} has no type, though others have, so it marks entities of the type {}\n"
        "If it means outside any entity, write O.",
        *bare.begin(), kNoType);
  }
}

}  // namespace lockstep
