#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lockstep/model.h"
#include "serve/server.h"

// What Lockstep's answers look like in text-embeddings-inference's form.

namespace lockstep {

/// A classifier's line of `predict` as `[{"score", "label"}, ...]`, likeliest first, `most` at the most. A regression
/// has one entry, whose score is its value.
Json ranked_classes(const Json& prediction, const ModelInfo& model, size_t most);

/// The first `dimensions` of each `width` numbers in `embedding`, scaled to length 1 if asked. With no pooling that is
/// a row a token, and else one vector.
Json embedding_shape(const Json& embedding, const ModelInfo& model, int64_t dimensions, bool normalize);

/// The tokens of `text` as the JSON `[{"id", "text", "special", "start", "stop"}, ...]`, with offsets in bytes.
std::string token_list(std::string_view text, const std::vector<Token>& tokens, bool with_special);

/// The body of `/info`.
Json server_info(const ModelInfo& model, const ServerOptions& options);

}  // namespace lockstep
