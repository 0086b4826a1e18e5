#pragma once

#include <optional>
#include <string>

#include "data/table/records.h"
#include "io/json.h"

// Inputs that a caller holds in memory, in the forms that lockstep/model.h describes. An object may use the names of
// the columns that the model was `trained` on. Each function throws an InputError for any other form.

namespace lockstep {

/// [text], or [text, second text].
Json given_texts(const Json& given, const std::optional<Columns>& trained);

/// A text, or a list of words.
Json given_sentence(const Json& given, const std::optional<Columns>& trained);

/// A node's id.
std::string given_node(const Json& given, const std::optional<std::string>& trained);

}  // namespace lockstep
