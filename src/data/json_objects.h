#pragma once

#include <optional>

#include "data/lookahead.h"
#include "io/json.h"

namespace lockstep {

/// Whether the lines that `lines` holds are meant as JSON objects, though some may be faulty.
bool holds_json_objects(const Lookahead& lines);

/// The value of `key` in any letter case; null if there is none.
const Json* find_key(const Json& object, const std::string& key);

/// spaCy's `["text", {"entities": ...}]` as `{"text": "text", "entities": ...}`; nothing for any other value.
std::optional<Json> spacy_pair_as_object(const Json& pair);

struct JsonObject {
  Json value;
  int64_t line = 0;  ///< Where it starts.
};

/// The objects of JSON Lines, of one array of objects, or of indented objects that follow each other. spaCy's pairs
/// count as objects.
class JsonObjects {
 public:
  /// `lines` holds a line, and outlives this object.
  explicit JsonObjects(Lookahead& lines);

  /// Nothing at the end; without `wait`, also when a pipe has no more for now. Throws an InputError that names the
  /// line.
  std::optional<JsonObject> next(bool wait);
  /// "JSON Lines" or "JSON".
  std::string_view format() const { return one_a_line_ ? "JSON Lines" : "JSON"; }

 private:
  bool skip_punctuation(bool wait);
  std::string take_object();

  Lookahead& lines_;
  bool one_a_line_;
  bool array_of_pairs_;
  bool in_array_ = false;
  size_t column_ = 0;  ///< How much of the first held line has been taken.
};

}  // namespace lockstep
