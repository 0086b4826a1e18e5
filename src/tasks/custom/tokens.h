#pragma once

#include <vector>

#include "lockstep/task.h"
#include "text/tokenizer/tokenizer.h"

namespace lockstep {

/// Of an encoding that has its offsets.
std::vector<Token> tokens_of(const Encoding& encoding, const Tokenizer& tokenizer);

}  // namespace lockstep
