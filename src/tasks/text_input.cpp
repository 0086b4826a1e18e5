#include "tasks/text_input.h"

namespace lockstep {

TextInput::TextInput(const Context& context, const std::optional<Columns>& trained)
    : group_(context.group), log_(context.log) {
  if (!group_.leads()) return;
  const std::string& path = *context.settings.data;
  stream_ = std::make_unique<RecordStream>(path, Shape::text, context.settings, trained);
  log_.note("{}: {}", path == "-" ? "standard input" : path, stream_->layout().description);
}

std::vector<Json> TextInput::read(size_t most) {
  std::vector<Json> inputs;
  for (Record& record : stream_->next(most)) {
    Json& texts = inputs.emplace_back(Json::array({std::move(record.text)}));
    if (record.text_pair) texts.push_back(std::move(*record.text_pair));
  }
  return inputs;
}

Encoding TextInput::encode(const Query& query, const Tokenizer& tokenizer, const EncodeOptions& options) {
  const auto text = [&](size_t index) { return std::string_view(query.input[index].get_ref<const std::string&>()); };
  Encoding encoding =
      tokenizer.encode(text(0), query.input.size() > 1 ? std::optional(text(1)) : std::nullopt, options);
  truncated_ += encoding.truncated ? 1 : 0;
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

void TextInput::report_truncation() const {
  const int64_t count = group_.sum(truncated_);
  if (count > 0) log_.note("{} truncated to the maximum length", count_of(count, "input was", "inputs were"));
}

}  // namespace lockstep
