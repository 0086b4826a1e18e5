#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/tagged/tag_reader.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {

/// Makes a sentence of each object of a file, and keeps account of the keys that it took and left.
class SentenceKeys {
 public:
  explicit SentenceKeys(const TaggedRequest& request);

  /// With `omits_spans`, an object with no key for them has no entity. Throws an InputError that starts with `where`.
  GivenSentence read(const Json& object, bool omits_spans, const std::string& where);
  /// Enters the keys so far, and warns of unused ones that hold tags, spans or text.
  void account(Accounting& accounting) const;

 private:
  using Item = Json::const_iterator;

  /// What one key was seen to do.
  struct Use {
    std::string key;
    std::string role;  ///< Empty if it had none.
    bool annotates = false;
    bool has_prose = false;
  };

  Item find_input(const Json& object, bool text_first, const std::string& where) const;
  Item find_annotation(const Json& object, bool split, const std::string& where) const;
  bool holds_spans(const Item& annotation, bool split) const;
  void read_tags(const Json& tags, TaggedSentence& sentence, const std::string& where) const;
  void note(const Json& object, const std::map<const Json*, std::string_view>& roles, size_t words);

  TaggedRequest request_;
  TagReader tags_;
  std::optional<std::string> text_key_;  ///< These two are folded, and from a flag or the training file.
  std::optional<std::string> label_key_;
  std::optional<std::string> last_label_key_;
  bool had_tags_ = false;
  std::vector<Use> uses_;
};

}  // namespace lockstep
