#include "tasks/common/text_input.h"

#include "tasks/common/given_input.h"

namespace lockstep {

Encoding encode_texts(const Json& texts, const Tokenizer& tokenizer, const EncodeOptions& options) {
  const auto text = [&](size_t index) { return std::string_view(texts[index].get_ref<const std::string&>()); };
  return tokenizer.encode(text(0), texts.size() > 1 ? std::optional(text(1)) : std::nullopt, options);
}

TextInput::TextInput(const Context& context, const std::optional<Columns>& trained)
    : group_(context.group),
      log_(context.log),
      trained_(trained),
      model_name_(context.options.get<ModelOptions>().model.value_or("")) {
  const std::optional<std::string>& data = context.options.get<FileOptions>().data;
  if (!group_.leads() || !data) return;
  const std::string& path = *data;
  stream_ = std::make_unique<RecordStream>(path, Shape::text, context.options.get<InputOptions>(), trained);
  const std::string name = path == "-" ? "standard input" : path;
  log_.note("{}: {}", name, stream_->layout().description);
  stream_->layout().accounting.report(name, log_);
}

std::vector<InputRow> TextInput::read(size_t most) {
  std::vector<InputRow> inputs;
  for (Record& record : stream_->next(most)) {
    Json& texts = inputs.emplace_back(Json::array({std::move(record.text)}), std::move(record.kept)).input;
    if (record.text_pair) texts.push_back(std::move(*record.text_pair));
  }
  return inputs;
}

Accepted TextInput::accept(const Json& given, const Pretrained& model, std::optional<int64_t> longest) const {
  Json texts = given_texts(given, trained_);
  if (texts.size() > 1) {
    model.require_pairs();
    // As in a file. A plain list stays a pair for any model, which is what clients of other servers expect.
    if (given.is_object() && trained_ && !trained_->text_pair) {
      reject("found a pair of texts, but the model was trained on single texts\nGive one text for each input.");
    }
  } else if (trained_ && trained_->text_pair) {
    reject("found one text, but the model was trained on pairs\nGive both texts, as [\"first\", \"second\"].");
  }
  int64_t tokens = model.tokenizer.frame(texts.size() > 1).size();
  for (const Json& text : texts)
    tokens += static_cast<int64_t>(model.tokenizer.count(text.get_ref<const std::string&>()));
  return {std::move(texts), tokens, longest && tokens > *longest};
}

Accepted TextInput::accept_single(const Json& given, const Pretrained& model, std::optional<int64_t> longest) const {
  Accepted accepted = accept(given, model, longest);
  if (accepted.input.size() > 1) reject("found a pair of texts, but this model takes one");
  return accepted;
}

Encoding TextInput::encode(const Query& query, const Tokenizer& tokenizer, const EncodeOptions& options) {
  Encoding encoding = encode_texts(query.input, tokenizer, options);
  truncated_ += encoding.truncated ? 1 : 0;
  tokens_ += std::ssize(encoding.ids);
  unknown_ += std::ranges::count(encoding.ids, tokenizer.unknown_id());
  return encoding;
}

PackedTokens TextInput::pack(std::span<const Query> share, const Tokenizer& tokenizer, int max_length) {
  PackedTokens tokens;
  for (const Query& query : share) {
    const Encoding encoding = encode(query, tokenizer, {.max_length = max_length});
    tokens.append(encoding.ids, encoding.first_segment, 0);
  }
  return tokens;
}

void TextInput::report() const {
  const int64_t unknown = group_.sum(unknown_);
  warn_of_unknown_tokens(unknown, group_.sum(tokens_), model_name_, log_);
  const int64_t count = group_.sum(truncated_);
  if (count > 0) log_.warn("{} truncated to the maximum length", count_of(count, "input was", "inputs were"));
}

}  // namespace lockstep
