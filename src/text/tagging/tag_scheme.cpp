#include "text/tagging/tag_scheme.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace lockstep {
namespace {

/// The letter that a scheme gives each place in an entity.
struct Letters {
  std::string_view name;
  char first;
  char middle;
  char last;
  char only;

  bool marks_ends() const { return last != middle; }
};

/// In the order of TagScheme. IOB1 has B in place of its first I only straight after an entity of the same type.
constexpr auto kSchemes = std::to_array<Letters>({{"BIO", 'B', 'I', 'I', 'B'},
                                                  {"IOB1", 'I', 'I', 'I', 'I'},
                                                  {"BIOES", 'B', 'I', 'E', 'S'},
                                                  {"BMES", 'B', 'M', 'E', 'S'},
                                                  {"BILOU", 'B', 'I', 'L', 'U'}});

const Letters& letters_of(TagScheme scheme) { return kSchemes.at(static_cast<size_t>(scheme)); }

bool has_letter(const Tag& tag, std::string_view letters) { return letters.find(tag.letter) != std::string_view::npos; }
bool leaves_open(const Tag& tag) { return has_letter(tag, "BIM"); }
bool needs_open(const Tag& tag) { return has_letter(tag, "IMEL"); }

bool continues(const Tag& previous, const Tag& tag) {
  return leaves_open(previous) && needs_open(tag) && previous.type == tag.type;
}

TagScheme scheme_with(std::string_view letters) {
  const auto has = [&](std::string_view any) { return letters.find_first_of(any) != std::string_view::npos; };
  if (has("M")) return TagScheme::bmes;
  if (has("LU")) return TagScheme::bilou;
  if (has("ES")) return TagScheme::bioes;
  return has("I") && !has("B") ? TagScheme::iob1 : TagScheme::bio;
}

std::vector<Tag> tags_for(TagScheme scheme, std::span<const std::string> types) {
  const Letters& letters = letters_of(scheme);
  std::vector<Tag> tags(1);
  for (const std::string& type : types) {
    tags.push_back({'B', type});
    tags.push_back({letters.middle, type});
    if (!letters.marks_ends()) continue;
    tags.push_back({letters.last, type});
    tags.push_back({letters.only, type});
  }
  return tags;
}

}  // namespace

std::string_view scheme_name(TagScheme scheme) { return letters_of(scheme).name; }

std::optional<TagScheme> parse_scheme(std::string_view name) {
  const auto* found = std::ranges::find(kSchemes, name, &Letters::name);
  if (found == kSchemes.end()) return std::nullopt;
  return static_cast<TagScheme>(found - kSchemes.begin());
}

TagScheme detect_scheme(std::span<const TaggedSentence> sentences) {
  std::string letters;
  bool starts_with_i = false;
  bool b_only_parts = true;
  for (const TaggedSentence& sentence : sentences) {
    for (size_t i = 0; i < sentence.tags.size(); ++i) {
      const Tag& tag = sentence.tags[i];
      if (!has_letter(tag, letters)) letters += tag.letter;
      if (i > 0 && sentence.tags[i - 1].type == tag.type) continue;
      starts_with_i |= tag.letter == 'I';
      b_only_parts &= tag.letter != 'B';
    }
  }
  const TagScheme scheme = scheme_with(letters);
  return scheme == TagScheme::bio && starts_with_i && b_only_parts ? TagScheme::iob1 : scheme;
}

std::vector<Entity> entities_of(std::span<const Tag> tags) {
  std::vector<Entity> entities;
  for (int32_t i = 0; i < std::ssize(tags); ++i) {
    if (i > 0 && continues(tags[i - 1], tags[i])) {
      ++entities.back().end;
    } else if (tags[i].letter != 'O') {
      entities.push_back({i, i + 1, tags[i].type});
    }
  }
  return entities;
}

std::vector<Entity> without_overlaps(std::vector<Entity> entities) {
  std::ranges::sort(entities);
  std::ranges::stable_sort(entities, std::greater(), [](const Entity& entity) { return entity.end - entity.start; });
  std::vector<bool> covered;
  std::vector<Entity> kept;
  for (Entity& entity : entities) {
    covered.resize(std::max<size_t>(covered.size(), entity.end));
    if (covered[entity.start] || covered[entity.end - 1])
      continue;  // Kept entities are no shorter, so any overlap covers one of the ends.
    std::fill(covered.begin() + entity.start, covered.begin() + entity.end, true);
    kept.push_back(std::move(entity));
  }
  std::ranges::sort(kept);
  return kept;
}

TagSet::TagSet(TagScheme scheme, std::span<const std::string> types) : TagSet(scheme, tags_for(scheme, types)) {}

TagSet::TagSet(TagScheme scheme, std::vector<Tag> tags) : scheme_(scheme), tags_(std::move(tags)) {
  for (int32_t id = 0; id < size(); ++id) {
    const auto [own, is_new] = by_type_.try_emplace(tags_[id].type, TypeTags{static_cast<int32_t>(types_.size())});
    if (is_new && tags_[id].letter != 'O') types_.push_back(tags_[id].type);
    own->second.ids.push_back(id);
  }
}

TagSet TagSet::from_names(std::span<const std::string> names, std::optional<TagScheme> scheme,
                          const std::string& where) {
  std::vector<Tag> tags;
  std::string letters;
  for (const std::string& name : names) {
    std::optional<Tag> tag = parse_tag_name(name);
    if (!tag) reject_tag(name, where);
    letters += tags.emplace_back(std::move(*tag)).letter;
  }
  return {scheme.value_or(scheme_with(letters)), std::move(tags)};
}

std::vector<std::string> TagSet::names() const {
  std::vector<std::string> names(tags_.size());
  std::ranges::transform(tags_, names.begin(), &Tag::name);
  return names;
}

std::span<const int32_t> TagSet::ids_of(const std::string& type) const {
  const auto found = by_type_.find(type);
  return found == by_type_.end() ? std::span<const int32_t>() : found->second.ids;
}

bool TagSet::joins(int32_t previous, int32_t id) const { return continues(tags_.at(previous), tags_.at(id)); }

bool TagSet::can_start(int32_t id) const { return is_legal(Tag{}, tags_.at(id)); }
bool TagSet::can_follow(int32_t previous, int32_t id) const { return is_legal(tags_.at(previous), tags_.at(id)); }
bool TagSet::can_end(int32_t id) const { return is_legal(tags_.at(id), Tag{}); }

bool TagSet::is_legal(const Tag& previous, const Tag& tag) const {
  if (scheme_ == TagScheme::iob1) return tag.letter != 'B' || previous.type == tag.type;
  const bool must_continue = needs_open(tag) || (letters_of(scheme_).marks_ends() && leaves_open(previous));
  return !must_continue || continues(previous, tag);
}

std::vector<int32_t> TagSet::encode(std::vector<Entity> entities, int32_t length) const {
  const Letters& letters = letters_of(scheme_);
  std::vector<int32_t> ids(length, -1);
  for (const auto& [start, end, type] : without_overlaps(std::move(entities))) {
    const bool adjoins = start > 0 && ids.at(start - 1) >= 0 && tags_[ids[start - 1]].type == type;
    char first = end - start == 1 ? letters.only : letters.first;
    if (scheme_ == TagScheme::iob1 && adjoins) first = 'B';
    ids.at(start) = id_of({first, type});
    for (int32_t i = start + 1; i < end; ++i) ids.at(i) = id_of({i + 1 == end ? letters.last : letters.middle, type});
  }
  if (std::ranges::count(ids, -1) > 0) std::ranges::replace(ids, -1, id_of(Tag{}));
  return ids;
}

std::vector<Entity> TagSet::decode(std::span<const int32_t> ids) const {
  std::vector<Tag> tags(ids.size());
  std::ranges::transform(ids, tags.begin(), [&](int32_t id) { return tags_.at(id); });
  return entities_of(tags);
}

int32_t TagSet::id_of(const Tag& tag) const {
  for (const int32_t id : ids_of(tag.type)) {
    if (tags_[id].letter == tag.letter) return id;
  }
  fail("the model has no tag {}", quote(tag.name()));
}

}  // namespace lockstep
