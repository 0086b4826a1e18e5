#include "data/tagged/objects/annotation_values.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

Json::const_iterator find_start(const Json& entity) {
  return find_any(entity, {"start", "start_offset", "start_idx", "start_index", "start_pos", "start_position",
                           "start_char", "startpos", "startoffset", "begin"});
}

Json::const_iterator find_end(const Json& entity) {
  return find_any(entity, {"end", "end_offset", "end_idx", "end_index", "end_pos", "end_position", "end_char", "endpos",
                           "endoffset"});
}

/// Both offsets as one list.
Json::const_iterator find_ends(const Json& entity) {
  const auto found = find_any(entity, {"offset", "offsets", "span", "position"});
  return found != entity.end() && found->is_array() && found->size() == 2 ? found : entity.end();
}

class SpanReader {
 public:
  SpanReader(const TagReader& reader, const std::string& where) : reader_(reader), where_(where) {}

  void add_entity(const Json& entity) {
    if (entity.is_array() && entity.size() == 3) return add(span_of(entity[0], entity[1]), entity[2]);
    const auto field = [&](const Json::const_iterator& found, const char* name) -> const Json& {
      if (found != entity.end()) return *found;
      reject("{}: the entity {} has no \"{}\"\nWrite it as {{\"start\": 0, \"end\": 3, \"type\": \"PER\"}}.", where_,
             quote(json_line(entity)), name);
    };
    const auto ends = find_start(entity) == entity.end() ? find_ends(entity) : entity.end();
    const Json& start = ends != entity.end() ? (*ends)[0] : field(find_start(entity), "start");
    GivenSpan span = span_of(start, ends != entity.end() ? (*ends)[1] : field(find_end(entity), "end"));
    const Json& type = field(find_any(entity, {"type", "label", "labels", "entity_type", "label_type", "entity_group",
                                               "entity_label", "tag", "category", "entity"}),
                             "type");
    if (const auto text = find_any(entity, {"text"}); text != entity.end() && text->is_string())
      span.text = text->get<std::string>();
    for (const Json& value : entity) {
      if (!span.text && value.is_string() && &value != &type) span.hints.emplace_back(trim_cell(cell_text(value)));
    }
    if (!type.is_array() || type.empty()) return add(span, type);
    for (const Json& each : type) add(span, each);
  }

  void add_by_type(const Json& types) {
    const auto expect = [&](bool sound, const Json& found) {
      if (sound) return;
      reject("{}: did not expect {} among the labels\nWrite them as {{\"PER\": {{\"Ada\": [[0, 2]]}}}}.", where_,
             quote(json_line(found)));
    };
    for (const auto& [type, mentions] : types.items()) {
      expect(mentions.is_object(), mentions);
      for (const auto& [mention, places] : mentions.items()) {
        expect(places.is_array(), places);
        for (const Json& place : places) {
          expect(place.is_array() && place.size() == 2, place);
          GivenSpan span = span_of(place[0], place[1]);
          span.text = mention;
          span.inclusive = true;
          add(span, type);
        }
      }
    }
  }

  std::vector<GivenSpan> take() { return std::move(spans_); }

 private:
  /// Exports write 3 as 3.0 or "3" too.
  GivenSpan span_of(const Json& start, const Json& end) const {
    const auto offset = [&](const Json& value) {
      const double number = parse_number(cell_text(value)).value_or(0.5);
      if (std::abs(number) <= INT32_MAX && std::trunc(number) == number) return static_cast<int64_t>(number);
      reject("{}: the span's offset {} is no whole number, or outside any text\nWrite a span as [0, 3, \"PER\"].",
             where_, quote(json_line(value)));
    };
    return {.start = offset(start), .end = offset(end)};
  }

  void add(GivenSpan span, const Json& type) {
    const std::string* named = reader_.name_of(cell_text(type));
    if (named == nullptr && (!type.is_string() || is_blank(cell_text(type)))) {
      reject("{}: the span [{}, {}] has the type {}\nGive it a name, such as \"PER\"{}.", where_, span.start, span.end,
             quote(json_line(type)), type.is_number() ? ", or name the numbers from 0 with --labels" : "");
    }
    span.type = named != nullptr ? *named : std::string(trim_cell(cell_text(type)));
    spans_.push_back(std::move(span));
  }

  const TagReader& reader_;
  const std::string& where_;
  std::vector<GivenSpan> spans_;
};

bool is_scalar_cell(const Json& item) { return item.is_string() || item.is_number(); }

}  // namespace

Json::const_iterator find_any(const Json& object, KeyNames names) {
  if (!object.is_object()) return object.end();
  auto best = object.end();
  size_t best_rank = 2 * names.size();
  for (auto item = object.begin(); item != object.end(); ++item) {
    const auto* name = std::ranges::find(names, item.key());
    if (name == names.end()) name = std::ranges::find(names, fold_name(item.key()));
    if (name == names.end() || item->is_null()) continue;
    const size_t rank = (2 * static_cast<size_t>(name - names.begin())) + (*name == item.key() ? 0 : 1);
    if (rank < best_rank) best = item;
    best_rank = std::min(rank, best_rank);
  }
  return best;
}

std::string cell_text(const Json& value) { return value.is_string() ? value.get<std::string>() : json_line(value, 17); }

std::vector<std::string> split_into_words(std::string_view text) {
  constexpr std::string_view kGaps = " \t\r\n\x02";
  std::vector<std::string> words;
  for (size_t start = text.find_first_not_of(kGaps); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(kGaps, start);
    words.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(kGaps, end);
  }
  return words;
}

bool lists_spans(const Json& value) {
  if (!value.is_array() || value.empty()) return false;
  const Json& first = value.front();
  if (first.is_array())
    return first.size() == 3 && first[0].is_number() && first[1].is_number() && first[2].is_string();
  return (find_start(first) != first.end() && find_end(first) != first.end()) || find_ends(first) != first.end();
}

bool lists_tags(const Json& value) {
  const auto is_tag = [](const Json& item) {
    return item.is_string() && parse_tag(item.get_ref<const std::string&>());
  };
  if (!value.is_string()) return value.is_array() && !value.empty() && std::all_of(value.begin(), value.end(), is_tag);
  const std::string& text = value.get_ref<const std::string&>();
  const size_t gap = text.find_first_of(" \x02");
  return gap != std::string::npos && parse_tag(text.substr(0, gap)) &&
         std::ranges::all_of(split_into_words(text),
                             [](const std::string& word) { return parse_tag(word).has_value(); });
}

std::vector<std::string> tokens_of(const Json& list, const std::string& where) {
  const auto is_string = [](const Json& item) { return item.is_string(); };
  if (list.is_array() && std::all_of(list.begin(), list.end(), is_string)) return list.get<std::vector<std::string>>();
  reject(
      "{}: the tokens are {}, but a list of strings was expected\n"
      "Write {{\"tokens\": [\"Ada\", \"wrote\"], \"tags\": [\"B-PER\", \"O\"]}}.",
      where, quote(json_line(list)));
}

std::vector<Tag> tags_of(const Json& value, const TagReader& reader, const std::string& where) {
  const Json split = value.is_string() ? Json(split_into_words(cell_text(value))) : Json();
  const Json& list = value.is_string() ? split : value;
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_scalar_cell)) {
    reject(
        "{}: the tags are {}, but a list of strings was expected\n"
        "Write {{\"tokens\": [\"Ada\", \"wrote\"], \"tags\": [\"B-PER\", \"O\"]}}.",
        where, quote(json_line(value)));
  }
  std::vector<Tag> tags;
  for (const Json& item : list) {
    const std::string cell(trim_cell(cell_text(item)));
    std::optional<Tag> tag = reader.parse(cell);
    if (!tag) reader.refuse(cell, where);
    tags.push_back(std::move(*tag));
  }
  return tags;
}

std::vector<GivenSpan> spans_of(const Json& value, const TagReader& reader, const std::string& where) {
  SpanReader spans(reader, where);
  if (value.is_object()) {
    spans.add_by_type(value);
  } else {
    for (const Json& entity : value) spans.add_entity(entity);
  }
  return spans.take();
}

}  // namespace lockstep
