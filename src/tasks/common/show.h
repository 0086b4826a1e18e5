#pragma once

#include <span>
#include <string>

#include "text/tokenizer/tokenizer.h"

namespace lockstep {

/// For Task::show: tokens with spaces between them, leaving out the middle of a long sequence.
std::string show_tokens(std::span<const int64_t> ids, const Tokenizer& tokenizer);

/// The same for any `parts`.
std::string abridge(std::span<const std::string> parts);

}  // namespace lockstep
