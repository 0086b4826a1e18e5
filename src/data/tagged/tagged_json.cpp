#include <algorithm>
#include <charconv>

#include "base/log.h"
#include "data/cells.h"
#include "data/json_objects.h"
#include "data/tagged/tagged_source.h"

namespace lockstep {
namespace {

using Names = std::initializer_list<const char*>;

/// The value of the first of `names` that the object has; null if it has none.
const Json* find_any(const Json& object, Names names) {
  for (const char* name : names) {
    if (const Json* value = find_key(object, name); value != nullptr && !value->is_null()) return value;
  }
  return nullptr;
}

/// Exports write 3 as 3.0 or "3" too.
std::optional<int64_t> offset_in(const Json& value) {
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  uint32_t offset = 0;
  const auto [rest, fault] = std::from_chars(text.data(), text.data() + text.size(), offset);
  const std::string_view after(rest, text.data() + text.size());
  if (fault != std::errc() || (!after.empty() && after != ".0")) return std::nullopt;
  return offset;
}

/// Checks spans against their text, and collects them as entities.
class SpanList {
 public:
  SpanList(std::string_view text, const std::string& where) : text_(text), where_(where) {
    for (size_t i = 0; i <= text.size(); ++i) {
      if (i == text.size() || (text[i] & 0xC0) != 0x80) bytes_.push_back(i);
    }
  }

  /// `{"start": 0, "end": 3, "type": "PER"}` or `[0, 3, "PER"]`.
  void add_entity(const Json& entity) {
    if (entity.is_array() && entity.size() == 3) return add(entity[0], entity[1], entity[2], nullptr, false);
    const auto field = [&](Names names) -> const Json& {
      if (const Json* value = entity.is_object() ? find_any(entity, names) : nullptr) return *value;
      reject("{}: the entity {} has no \"{}\"\nWrite it as {{\"start\": 0, \"end\": 3, \"type\": \"PER\"}}.", where_,
             quote(json_line(entity)), *names.begin());
    };
    const Json& start = field({"start", "start_offset"});
    const Json& end = field({"end", "end_offset"});
    add(start, end, field({"type", "label"}), find_any(entity, {"text"}), false);
  }

  /// CLUENER's `{type: {text: [[start, last]]}}`.
  void add_by_type(const Json& types) {
    const auto expect = [&](bool sound, const Json& found) {
      if (sound) return;
      reject("{}: did not expect {} among the labels\nWrite them as {{\"PER\": {{\"Ada\": [[0, 2]]}}}}.", where_,
             quote(json_line(found)));
    };
    for (const auto& [type, mentions] : types.items()) {
      expect(mentions.is_object(), mentions);
      for (const auto& [mention, spans] : mentions.items()) {
        expect(spans.is_array(), spans);
        const Json quoted = mention;
        for (const Json& span : spans) {
          expect(span.is_array() && span.size() == 2, span);
          add(span[0], span[1], type, &quoted, true);
        }
      }
    }
  }

  std::vector<Entity> take() {
    std::ranges::sort(entities_);
    entities_.erase(std::unique(entities_.begin(), entities_.end()), entities_.end());
    return std::move(entities_);
  }

 private:
  std::string_view slice(int64_t start, int64_t end) const {
    return text_.substr(bytes_[start], bytes_[end] - bytes_[start]);
  }

  void add(const Json& first, const Json& last, const Json& type, const Json* quoted, bool inclusive) {
    const std::string span = fmt::format("[{}, {}]", json_line(first), json_line(last));
    const auto length = static_cast<int64_t>(bytes_.size()) - 1;
    int64_t start = offset_in(first).value_or(length);
    int64_t end = offset_in(last).value_or(-1) + (inclusive ? 1 : 0);
    const auto advice = fmt::format("Offsets are integers that count code points from 0, and the end is {}.",
                                    inclusive ? "inclusive" : "exclusive");
    if (start >= end || end > length) {
      reject("{}: the span {} is empty or outside its text of {}\n{}", where_, span, count_of(length, "character"),
             advice);
    }
    const std::string_view covered = trim_cell(slice(start, end));
    if (covered.empty()) reject("{}: the span {} covers only white space\n{}", where_, span, advice);
    if (quoted != nullptr && quoted->is_string() && trim_cell(quoted->get_ref<const std::string&>()) != covered) {
      reject("{}: the span {} covers {}, not {}\n{}", where_, span, quote(slice(start, end)),
             quote(quoted->get_ref<const std::string&>()), advice);
    }
    if (!type.is_string() || is_blank(type.get_ref<const std::string&>())) {
      reject("{}: the span {} has the type {}\nGive it a name, such as \"PER\".", where_, span,
             json_line(type).substr(0, 60));
    }
    while (is_blank(slice(start, start + 1))) ++start;
    while (is_blank(slice(end - 1, end))) --end;
    entities_.push_back({static_cast<int32_t>(start), static_cast<int32_t>(end),
                         std::string(trim_cell(type.get_ref<const std::string&>()))});
  }

  std::string_view text_;
  const std::string& where_;
  std::vector<size_t> bytes_;  ///< Where each code point starts, and where the last ends.
  std::vector<Entity> entities_;
};

std::vector<std::string> strings_of(const Json& list, std::string_view what, const std::string& where) {
  const auto is_string = [](const Json& item) { return item.is_string(); };
  if (list.is_array() && std::all_of(list.begin(), list.end(), is_string)) return list.get<std::vector<std::string>>();
  reject(
      "{}: the {} are {}, but a list of strings was expected\n"
      "Write {{\"tokens\": [\"Ada\", \"wrote\"], \"tags\": [\"B-PER\", \"O\"]}}, with names in place of any ids.",
      where, what, quote(json_line(list)));
}

bool has_key(const Json& object, const std::optional<Column>& column) {
  return column && !column->name.empty() && find_any(object, {column->name.c_str()}) != nullptr;
}

class TaggedJsonSource final : public TaggedSource {
 public:
  TaggedJsonSource(Lookahead& lines, const InputOptions& options, Annotations annotations,
                   const std::optional<Columns>& trained)
      : lines_(lines),
        objects_(lines),
        text_key_(options.text_column),
        label_key_(options.label_column),
        trained_(trained && trained->count == 0 ? *trained : Columns()),
        annotated_(annotations == Annotations::required) {}

  std::string description() const override { return fmt::format("{} ({})", objects_.format(), lines_.description()); }

  std::optional<TaggedSentence> next(bool wait) override {
    const std::optional<JsonObject> object = objects_.next(wait);
    if (!object) return std::nullopt;
    const std::string where = lines_.where(object->line);
    const Json& input = input_of(object->value, where);
    TaggedSentence sentence =
        input.is_string() ? read_text(object->value, input, where) : read_words(object->value, input, where);
    if (annotated_ && sentence.words.empty() && is_blank(sentence.text)) {
      reject("{}: the sentence is empty\nFill it in, or remove this line.", where);
    }
    sentence.line = object->line;
    return sentence;
  }

 private:
  const Json& input_of(const Json& object, const std::string& where) const {
    if (!text_key_ && has_key(object, trained_.text)) return *find_any(object, {trained_.text.name.c_str()});
    // Spans count the characters of the text, even where tokens stand beside it.
    const bool spans =
        find_any(object, {"entities", "spans"}) != nullptr && find_any(object, {"tags", "ner_tags"}) == nullptr;
    const Json* input = text_key_ ? find_any(object, {text_key_->c_str()})
                        : spans   ? find_any(object, {"text", "sentence", "tokens", "words"})
                                  : find_any(object, {"tokens", "words", "text", "sentence"});
    if (input != nullptr) return *input;
    reject("{}: found no {}\nAdd it, or name another key with --text-column.", where,
           text_key_ ? quote(*text_key_) : R"("tokens" or "text")");
  }

  const Json& annotation_of(const Json& object, Names names, const std::string& where) const {
    if (!label_key_ && has_key(object, trained_.label)) return *find_any(object, {trained_.label->name.c_str()});
    const Json* found = label_key_ ? find_any(object, {label_key_->c_str()}) : find_any(object, names);
    if (found != nullptr) return *found;
    reject(
        "{}: found no {}\nGive \"tokens\" with \"tags\", or \"text\" with \"entities\", or name the key with "
        "--label-column.",
        where, quote(label_key_.value_or(*names.begin())));
  }

  TaggedSentence read_words(const Json& object, const Json& words, const std::string& where) const {
    TaggedSentence sentence{.split = true, .words = strings_of(words, "tokens", where)};
    if (!annotated_) return sentence;
    const Json& tags = annotation_of(object, {"tags", "ner_tags", "labels", "label", "ner"}, where);
    for (const std::string& tag : strings_of(tags, "tags", where))
      sentence.tags.push_back(require_tag(trim_cell(tag), where));
    if (sentence.tags.size() != sentence.words.size()) {
      reject("{}: found {} and {}\nGive each token one tag.", where,
             count_of(static_cast<int64_t>(sentence.words.size()), "token"),
             count_of(static_cast<int64_t>(sentence.tags.size()), "tag"));
    }
    return sentence;
  }

  TaggedSentence read_text(const Json& object, const Json& text, const std::string& where) const {
    TaggedSentence sentence{.text = text.get<std::string>()};
    if (!annotated_) return sentence;
    const Json& entities = annotation_of(object, {"entities", "spans", "label", "labels"}, where);
    SpanList spans(sentence.text, where);
    if (entities.is_object()) {
      spans.add_by_type(entities);
    } else {
      for (const Json& entity : entities) spans.add_entity(entity);
    }
    sentence.entities = spans.take();
    return sentence;
  }

  Lookahead& lines_;
  JsonObjects objects_;
  std::optional<std::string> text_key_;
  std::optional<std::string> label_key_;
  Columns trained_;
  bool annotated_;
};

}  // namespace

std::unique_ptr<TaggedSource> open_tagged_json(Lookahead& lines, const InputOptions& options, Annotations annotations,
                                               const std::optional<Columns>& trained) {
  return std::make_unique<TaggedJsonSource>(lines, options, annotations, trained);
}

}  // namespace lockstep
