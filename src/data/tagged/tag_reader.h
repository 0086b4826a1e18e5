#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/tagged/tagged.h"

namespace lockstep {

/// Reads cells as tags, with the names that --labels gives to the numbers from 0. A name in that list with no letter
/// before it, such as PER, is a tag too: a run of it is one entity.
class TagReader {
 public:
  explicit TagReader(const std::optional<std::string>& labels);

  std::optional<Tag> parse(std::string_view cell) const;
  /// Throws an InputError that starts with `where`.
  [[noreturn]] void refuse(std::string_view cell, const std::string& where, std::string_view advice = "") const;
  /// The name of the number in `cell`; null if it is no number, or has no name.
  const std::string* name_of(std::string_view cell) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::string> sorted_;
};

/// Reads a U with no type as O where it can't be BILOU's, and warns of that and of other letters that lack a type.
void settle_bare_letters(std::span<TaggedSentence> sentences, Accounting& accounting);

}  // namespace lockstep
