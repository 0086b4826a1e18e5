#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lockstep/model.h"
#include "serve/http.h"
#include "serve/server.h"

// What Lockstep's answers look like in text-embeddings-inference's form.

namespace lockstep {

/// A classifier's line of `predict` as `[{"score", "label"}, ...]`, likeliest first, `most` at the most. A regression
/// has one entry, whose score is its value.
Json ranked_classes(const Json& prediction, const ModelInfo& model, size_t most);

/// The first `dimensions` of each `width` numbers in `embedding`, scaled to length 1 if asked. With no pooling that is
/// a row a token, and else one vector.
Json embedding_shape(std::span<const float> embedding, const ModelInfo& model, int64_t dimensions, bool normalize);

/// The tokens of a text, in 12 bytes each until they are written.
class TokenList {
 public:
  TokenList(std::string text, const std::vector<Token>& tokens, bool with_special);

  size_t size() const { return pieces_.size(); }
  /// As the JSON `[{"id", "text", "special", "start", "stop"}, ...]`, with offsets in bytes.
  void write_to(const Write& write) const;

 private:
  struct Piece {
    int32_t id;
    uint32_t start;
    uint32_t stop;  ///< kAdded for a token that was added to the text.
  };
  static constexpr uint32_t kAdded = UINT32_MAX;

  std::string text_;
  std::vector<Piece> pieces_;
  std::map<int32_t, std::string> added_;  ///< The names of those tokens, by id.
};

/// The body of `/info`.
Json server_info(const ModelInfo& model, const ServerOptions& options);

}  // namespace lockstep
