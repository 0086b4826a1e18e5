#pragma once

#include <string_view>

// What a header or a key says of a column, where each word has a row.

namespace lockstep {

bool names_words(std::string_view name);
bool names_tags(std::string_view name);
bool names_sentences(std::string_view name);

}  // namespace lockstep
