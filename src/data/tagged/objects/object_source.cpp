#include "data/tagged/objects/object_source.h"

#include <algorithm>
#include <deque>

#include "data/table/kept_columns.h"
#include "data/tagged/objects/annotation_values.h"
#include "data/tagged/objects/exports.h"
#include "data/tagged/objects/sentence_keys.h"
#include "data/tagged/words/word_names.h"
#include "data/tagged/words/word_source.h"

namespace lockstep {
namespace {

Cells names_in(const Json& object) {
  Cells keys;
  for (const auto& [key, value] : object.items()) keys.push_back(key);
  return keys;
}

class ObjectSource final : public TaggedSource {
 public:
  ObjectSource(ObjectRows rows, Lookahead& lines, const TaggedRequest& request)
      : rows_(std::move(rows)), lines_(lines), request_(request), keys_(request) {
    read_row(true);
  }

  Layout layout() const override {
    Layout layout{.description = rows_.format, .accounting = accounting_, .kept = kept_};
    if (export_ != nullptr) layout.description += fmt::format(", as {}", export_->name);
    keys_.account(layout.accounting);
    if (const auto disputed = accounting_.left_out.find(kDisputedAnnotations); disputed != accounting_.left_out.end()) {
      layout.accounting.warn(
          "annotators disagree on {}, and the first is believed\nMark the right one as ground truth.",
          count_of(disputed->second, "task"));
    }
    return layout;
  }

  std::optional<GivenSentence> next(bool wait) override {
    read_row(wait);
    if (ready_.empty()) return std::nullopt;
    GivenSentence given = std::move(ready_.front());
    ready_.pop_front();
    return given;
  }

 private:
  /// Reads on until a sentence is ready.
  void read_row(bool wait) {
    while (ready_.empty()) {
      std::optional<JsonObject> row = rows_.next(wait);
      if (!row) return;
      const Export* own = find_export(row->value);
      // A row with no entity may also lack whatever marks the export.
      if (own == nullptr && export_ != nullptr && export_->omits_spans) own = export_;
      if (own == nullptr) {
        add(row->value, row->line, false);
        continue;
      }
      export_ = own;
      for (const Json& object : own->unwrap(std::move(row->value), request_.annotated, accounting_))
        add(object, row->line, own->omits_spans);
    }
  }

  void add(const Json& object, int64_t line, bool omits_spans) {
    TaggedSentence& sentence = ready_.emplace_back(keys_.read(object, omits_spans, lines_.where(line))).sentence;
    sentence.line = line;
    if (request_.options.keep_columns && kept_.empty())
      kept_ = keys_of(find_kept_columns(names_in(object), request_.options.keep_columns, lines_.name()));
    for (const std::string& key : kept_) sentence.kept[key] = object.contains(key) ? object[key] : Json();
  }

  ObjectRows rows_;
  Lookahead& lines_;
  TaggedRequest request_;
  SentenceKeys keys_;
  const Export* export_ = nullptr;
  Accounting accounting_;
  std::vector<std::string> kept_;
  std::deque<GivenSentence> ready_;
};

/// As a table with a word a row is, once it has been a frame or Parquet.
bool is_one_word(const Json& object) {
  const Cells keys = names_in(object);
  const auto word = std::ranges::find_if(keys, names_words);
  if (word == keys.end() ||
      std::any_of(object.begin(), object.end(), [](const Json& value) { return value.is_structured(); }))
    return false;
  const auto is_beside = [](const std::string& key) { return names_sentences(key) || names_tags(key); };
  return split_into_words(cell_text(object[*word])).size() <= 1 && std::ranges::any_of(keys, is_beside);
}

Row cells_of(const JsonObject& object, const Cells& keys) {
  Row row{.line = object.line};
  for (const std::string& key : keys) {
    const auto value = object.value.find(key);
    row.cells.push_back(value == object.value.end() || value->is_null() ? "" : cell_text(*value));
  }
  if (row.filled() == 0) row.cells.clear();
  return row;
}

}  // namespace

std::unique_ptr<TaggedSource> open_object_rows(ObjectRows rows, Lookahead& lines, const TaggedRequest& request) {
  return std::make_unique<ObjectSource>(std::move(rows), lines, request);
}

std::unique_ptr<TaggedSource> open_tagged_json(Lookahead& lines, const TaggedRequest& request) {
  if (!request.options.input_format && !holds_json_objects(lines)) return nullptr;
  JsonObjects objects(lines);
  std::optional<JsonObject> first = objects.next(true);
  const std::string format = fmt::format("{} ({})", objects.format(), lines.description());
  const Cells keys = first && is_one_word(first->value) ? names_in(first->value) : Cells();
  auto next = [objects, first = std::move(first)](bool wait) mutable {
    return first ? std::exchange(first, std::nullopt) : objects.next(wait);
  };
  if (keys.empty()) return open_object_rows({format, std::move(next)}, lines, request);
  auto next_word = [next = std::move(next), keys](bool wait) mutable {
    const std::optional<JsonObject> object = next(wait);
    return object ? std::optional(cells_of(*object, keys)) : std::nullopt;
  };
  return open_word_rows({.format = format + ", a word a row", .next = std::move(next_word), .names = keys}, lines,
                        request);
}

}  // namespace lockstep
