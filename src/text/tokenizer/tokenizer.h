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
#include "text/tokenizer/encoding.h"

namespace lockstep {

struct EncodeOptions {
  std::optional<int> max_length;  ///< Special tokens included. Cuts as Hugging Face's `longest_first` does.
  bool offsets = false;
};

/// Where a part stands in its text. Most vocabularies spell the start of a word in another way than its middle.
enum class Place : uint8_t { alone, after_space, in_word };

/// The pipeline of a model's tokenizer, with the ids and offsets of Hugging Face's. Safe to use from several threads.
class Tokenizer {
 public:
  /// Reads the model's files. `lower_case` is the user's flag.
  static Tokenizer load(ModelSource& source, std::optional<bool> lower_case, const Log& log);
  /// Writes `tokenizer_config.json`, with `vocab.txt` for BERT's tokenizer and `tokenizer.json` for any other. `load`
  /// and Transformers read them back.
  void save(const std::filesystem::path& folder, int max_length) const;
  /// The same with `add_prefix_space`, if it is byte-level: a text's first word is then spelled like any other.
  Tokenizer with_prefix_space() const;

  /// Stops cutting a text once it has the tokens that it keeps.
  Encoding encode(std::string_view text, std::optional<std::string_view> pair, const EncodeOptions& options) const;
  /// Appends the pieces of `text` with no frame, and their offsets if `offsets` is given. Those leave out the white
  /// space that a piece starts or ends with, and so may be empty.
  void split(std::string_view text, std::vector<int32_t>& ids, std::vector<Span>* offsets = nullptr,
             Place place = Place::alone) const;
  /// Appends the first `most` pieces of `text`, and returns whether that is all of them.
  bool split_start(std::string_view text, size_t most, std::vector<int32_t>& ids) const;
  /// How many pieces `text` has. It holds few of them at a time.
  size_t count(std::string_view text) const;
  /// Joins pieces into readable text, leaving out special tokens.
  std::string decode(std::span<const int32_t> ids) const;

  /// The template, for one text or for a pair.
  const Frame& frame(bool pair = false) const;
  int32_t size() const;
  std::string_view token(int32_t id) const;
  /// A token for people to read: its text, where the vocabulary spells bytes or spaces in letters of its own.
  std::string readable(int32_t id) const;
  /// The token that ends a text. Throws an InputError if there is none.
  int32_t end_id() const;
  /// A byte-level vocabulary needs none.
  std::optional<int32_t> unknown_id() const;
  std::optional<int32_t> pad_id() const;
  std::optional<int32_t> mask_id() const;
  bool lower_case() const;
  /// Differs whenever two tokenizers could give different ids.
  uint64_t digest() const;

  /// Whether a token is [CLS], [UNK] or the like, rather than a piece of text.
  bool is_special(int32_t id) const;
  /// Whether a token is in the same word as the one before it, as a `##` piece is. With any vocabulary, a word ends
  /// where BERT's does: at white space, punctuation and ideographs.
  bool continues_word(int32_t before, int32_t id) const;

 private:
  class State;
  explicit Tokenizer(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;  ///< Shared, so that a copy costs nothing.
};

}  // namespace lockstep
