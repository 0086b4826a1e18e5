#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "store/model_source.h"

namespace lockstep {

/// A range of code points in the original text, end exclusive.
struct Span {
  int32_t start = 0;
  int32_t end = 0;
  bool operator==(const Span&) const = default;
};

/// `[CLS] text [SEP]`, or `[CLS] text [SEP] pair [SEP]`.
struct Encoding {
  std::vector<int32_t> ids;
  int32_t first_segment = 0;  ///< How many tokens are of segment 0; the rest are of segment 1.
  std::vector<Span> offsets;  ///< One a token, where asked for; {0, 0} for the [CLS] and [SEP] that were added.
  bool truncated = false;
};

struct EncodeOptions {
  std::optional<int> max_length;  ///< Special tokens included. Cuts as Hugging Face's `longest_first` does.
  bool offsets = false;
};

/// WordPiece, the same as Hugging Face's BERT tokenizer. Safe to use from several threads.
class Tokenizer {
 public:
  /// Reads the model's vocabulary and settings. `lower_case` is the user's flag.
  static Tokenizer load(ModelSource& source, std::optional<bool> lower_case, const Log& log);
  /// Writes `vocab.txt` and `tokenizer_config.json`, which `load` and Transformers read back.
  void save(const std::filesystem::path& folder, int max_length) const;

  /// Stops reading a text once it has the tokens that it keeps.
  Encoding encode(std::string_view text, std::optional<std::string_view> pair, const EncodeOptions& options) const;
  /// Appends the pieces of `text` alone, and their offsets if `offsets` is given.
  void split(std::string_view text, std::vector<int32_t>& ids, std::vector<Span>* offsets = nullptr) const;
  /// Appends the first `most` pieces of `text`, and returns whether that is all of them.
  bool split_start(std::string_view text, size_t most, std::vector<int32_t>& ids) const;
  /// How many pieces `text` has. It holds few of them at a time.
  size_t count(std::string_view text) const;
  /// Joins pieces into readable text, leaving out special tokens.
  std::string decode(std::span<const int32_t> ids) const;

  int32_t size() const;
  std::string_view token(int32_t id) const;
  int32_t cls_id() const;
  int32_t sep_id() const;
  int32_t unknown_id() const;
  std::optional<int32_t> pad_id() const;
  std::optional<int32_t> mask_id() const;
  bool lower_case() const;
  /// Differs whenever two tokenizers could give different ids.
  uint64_t digest() const;

  /// Whether a token is [CLS], [UNK] or the like, rather than a piece of text.
  bool is_special(int32_t id) const;
  /// Whether a token is a `##` piece.
  bool continues_word(int32_t id) const;

 private:
  class State;
  explicit Tokenizer(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;  ///< Shared, so that a copy costs nothing.
};

}  // namespace lockstep
