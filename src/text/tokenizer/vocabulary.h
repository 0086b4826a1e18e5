#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// A model's tokens in one block of text, with a flat hash table over them.
class Vocabulary {
 public:
  static constexpr std::string_view kContinuation = "##";

  struct Piece {
    int32_t id;
    size_t size;  ///< In bytes, without the `##`.
  };

  Vocabulary() = default;
  /// A token's id is its position. Of two that are the same the later wins, as in Hugging Face's.
  explicit Vocabulary(const std::vector<std::string_view>& tokens);

  int32_t size() const { return static_cast<int32_t>(starts_.size()) - 1; }
  std::string_view token(int32_t id) const {
    return std::string_view(text_).substr(starts_[id], starts_[id + 1] - starts_[id]);
  }
  std::optional<int32_t> find(std::string_view token) const;
  /// For WordPiece, the longest piece that `text` starts with: a `##` piece if `continuation`, else one that starts a
  /// word.
  std::optional<Piece> longest_piece(std::string_view text, bool continuation) const;

 private:
  struct Slot {
    uint32_t check = 0;  ///< Part of the hash, which spares most comparisons.
    int32_t id = -1;
  };

  /// The slot that holds a piece, or else the empty one where it would go.
  size_t probe(std::string_view piece, bool continuation, uint32_t& check) const;

  std::string text_;
  std::vector<size_t> starts_{0};
  std::vector<Slot> slots_{1};  ///< A power of two, at most half of them taken.
  size_t longest_ = 0;
};

}  // namespace lockstep
