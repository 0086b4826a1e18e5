#pragma once

#include <functional>
#include <string>
#include <vector>

#include "text/tokenizer/settings.h"

namespace lockstep {

/// Brings tokens one step nearer to the text that they came from. The last one's strings are joined.
using Decoder = std::function<void(std::vector<std::string>& tokens)>;

/// Those of the stage "decoder", in order. Throws an InputError for one that we lack.
std::vector<Decoder> read_decoders(const Settings& stages);

}  // namespace lockstep
