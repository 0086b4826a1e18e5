#pragma once

#include <memory>
#include <optional>

#include "data/table/records.h"
#include "tasks/common/pretrained.h"
#include "tasks/predictor.h"
#include "train/context.h"

namespace lockstep {

/// Of [text] or [text, second text].
Encoding encode_texts(const Json& texts, const Tokenizer& tokenizer, const EncodeOptions& options);

/// The texts or pairs of `--data`, streamed, as a predictor's inputs.
class TextInput {
 public:
  /// Opens the input on the leader, if there is one, and prints how it reads it.
  TextInput(const Context& context, const std::optional<Columns>& trained);

  /// Known on the leader only.
  bool has_pairs() const { return stream_ && stream_->layout().columns.text_pair.has_value(); }
  std::vector<InputRow> read(size_t most);
  /// For Predictor::accept. `longest` is the most tokens that are read without a cut, if there is such a limit.
  Accepted accept(const Json& given, const Pretrained& model, std::optional<int64_t> longest) const;
  /// The same for a model that takes no pairs.
  Accepted accept_single(const Json& given, const Pretrained& model, std::optional<int64_t> longest) const;

  Encoding encode(const Query& query, const Tokenizer& tokenizer, const EncodeOptions& options);
  PackedTokens pack(std::span<const Query> share, const Tokenizer& tokenizer, int max_length);
  /// Says how many inputs the workers had to cut, and warns of many unknown tokens. Every worker calls it.
  void report() const;

 private:
  Group group_;
  Log log_;
  std::optional<Columns> trained_;
  std::unique_ptr<RecordStream> stream_;
  std::string model_name_;
  int64_t truncated_ = 0;
  int64_t tokens_ = 0;
  int64_t unknown_ = 0;
};

}  // namespace lockstep
