#pragma once

#include <vector>

#include "lockstep/model.h"
#include "text/tokenizer.h"

namespace lockstep {

/// Of an encoding that has its offsets.
std::vector<Token> tokens_of(const Encoding& encoding, const Tokenizer& tokenizer);

}  // namespace lockstep
