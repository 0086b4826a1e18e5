#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "data/json_objects.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {

/// A file's rows as objects, however they are written.
struct ObjectRows {
  std::string format;  ///< Such as "JSON Lines (UTF-8)".
  /// Nothing at the end; without `wait`, also when a pipe has no more for now.
  std::function<std::optional<JsonObject>(bool wait)> next;
};

/// For rows that are each a sentence, or an annotation tool's task. It waits for the first sentence.
std::unique_ptr<TaggedSource> open_object_rows(ObjectRows rows, Lookahead& lines, const TaggedRequest& request);

}  // namespace lockstep
