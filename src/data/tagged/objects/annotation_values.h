#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "data/tagged/offsets.h"
#include "data/tagged/tag_reader.h"

// Tokens, tags and spans as values of JSON. Each error is an InputError that starts with `where`.

namespace lockstep {

using KeyNames = std::initializer_list<std::string_view>;

/// The first of `names`, which are folded, that the object has with a value that is not null; else its end.
Json::const_iterator find_any(const Json& object, KeyNames names);

/// A string as it is, and any other value as JSON writes it.
std::string cell_text(const Json& value);

/// The parts of a text between white space, or between the control characters that PaddleNLP puts there.
std::vector<std::string> split_into_words(std::string_view text);

/// Whether `value` is a list of spans with at least one in it, in any of the forms that `spans_of` reads.
bool lists_spans(const Json& value);
/// Whether `value` is a list of strings that are all tags, or a string of several.
bool lists_tags(const Json& value);

std::vector<std::string> tokens_of(const Json& list, const std::string& where);
/// Of a list, or of a string with spaces between the tags.
std::vector<Tag> tags_of(const Json& value, const TagReader& reader, const std::string& where);
/// A list of `{"start": 0, "end": 3, "type": "PER"}` or `[0, 3, "PER"]`, or CLUENER's `{type: {text: [[0, 2]]}}`.
std::vector<GivenSpan> spans_of(const Json& value, const TagReader& reader, const std::string& where);

}  // namespace lockstep
