#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/tagged/tagged.h"

namespace lockstep {

/// docs/tagged-files.md shows each.
enum class TagScheme { bio, iob1, bioes, bmes, bilou };

/// "BIO", "IOB1", "BIOES", "BMES" or "BILOU", and back.
std::string_view scheme_name(TagScheme scheme);
std::optional<TagScheme> parse_scheme(std::string_view name);

/// The scheme that the sentences' tags are in; BIO where they have spans instead.
TagScheme detect_scheme(std::span<const TaggedSentence> sentences);

/// The entities that tags of any scheme mark, in order, counting tags. As in seqeval's default mode, a tag that can't
/// continue an entity starts one.
std::vector<Entity> entities_of(std::span<const Tag> tags);

/// The entities that tags can express: where two overlap, the longer stays, or else the earlier. In order.
std::vector<Entity> without_overlaps(std::vector<Entity> entities);

/// The tags of a model, numbered, with the rules of their scheme.
class TagSet {
 public:
  /// O is tag 0. Each of `types` follows, in the order given, with every letter of the scheme.
  TagSet(TagScheme scheme, std::span<const std::string> types);
  /// The tags of a saved model, in its order. With no `scheme`, their letters decide. Throws an InputError that starts
  /// with `where` if a name is no tag.
  static TagSet from_names(std::span<const std::string> names, std::optional<TagScheme> scheme,
                           const std::string& where);

  TagScheme scheme() const { return scheme_; }
  int32_t size() const { return static_cast<int32_t>(tags_.size()); }
  /// By id: "O", "B-PER", and so on.
  std::vector<std::string> names() const;
  /// In the order of their first tags.
  const std::vector<std::string>& types() const { return types_; }
  /// The ids of a type's tags; none if the set lacks it.
  std::span<const int32_t> ids_of(const std::string& type) const;
  /// The index in `types()` of one that the set has.
  int32_t index_of(const std::string& type) const { return by_type_.at(type).index; }

  /// Whether `encode` can give a tag first, straight after another, or last. A CRF forbids the rest.
  bool can_start(int32_t id) const;
  bool can_follow(int32_t previous, int32_t id) const;
  bool can_end(int32_t id) const;
  /// Whether `decode` puts the two into one entity.
  bool joins(int32_t previous, int32_t id) const;

  /// `length` tag ids for `without_overlaps(entities)`, always a legal sequence. Throws an Error for a tag that the set
  /// lacks, so check types first.
  std::vector<int32_t> encode(std::vector<Entity> entities, int32_t length) const;
  /// The entities of any sequence of ids, legal or not, as `entities_of` reads them.
  std::vector<Entity> decode(std::span<const int32_t> ids) const;

 private:
  struct TypeTags {
    int32_t index = 0;
    std::vector<int32_t> ids;
  };

  TagSet(TagScheme scheme, std::vector<Tag> tags);
  int32_t id_of(const Tag& tag) const;
  bool is_legal(const Tag& previous, const Tag& tag) const;

  TagScheme scheme_;
  std::vector<Tag> tags_;
  std::vector<std::string> types_;
  std::map<std::string, TypeTags> by_type_;  ///< O is under the empty type.
};

}  // namespace lockstep
