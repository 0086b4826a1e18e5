#include "data/tagged/objects/exports.h"

#include <algorithm>
#include <array>

#include "data/annotations.h"
#include "data/json_objects.h"

namespace lockstep {
namespace {

bool is_empty_text(const Json& value) { return value.is_string() && value.get_ref<const std::string&>().empty(); }

using Objects = std::vector<Json>;

/// The list under `key`; an empty one if there is none.
const Json& list_at(const Json& object, const char* key) {
  static const Json empty = Json::array();
  const auto found = object.find(key);
  return found != object.end() && found->is_array() ? *found : empty;
}

/// Whether the list under `key` starts with an object that has the key `inner`.
bool lists_objects_with(const Json& object, const char* key, const char* inner) {
  const Json& list = list_at(object, key);
  return !list.empty() && list.front().contains(inner);
}

Objects only(Json row) {
  Objects rows;
  rows.push_back(std::move(row));
  return rows;
}

Objects as_it_is(Json row, bool /*annotated*/, Accounting& /*accounting*/) { return only(std::move(row)); }

bool is_label_studio(const Json& row) {
  if (!row.contains("data") || !row["data"].is_object()) return false;
  // A task that is still to be annotated has little else.
  return is_label_studio_task(row) || row.size() == 1 + row.count("id") + row.count("meta") + row.count("predictions");
}

Objects unwrap_label_studio(Json task, bool annotated, Accounting& accounting) {
  Json row = std::move(task["data"]);
  if (task.contains("id") && !row.contains("id")) row["id"] = task["id"];
  if (!annotated) return only(std::move(row));
  std::optional<LabelStudioAnnotation> annotation = label_studio_annotation(task);
  if (!annotation) {
    accounting.leave_out("with no annotation");
    return {};
  }
  if (annotation->disputed) accounting.leave_out(kDisputedAnnotations);
  row["entities"] = Json::array();
  for (Json& value : annotation->values) {
    const Json kind = value.contains("type") ? value["type"] : Json();
    value.erase("type");  // Of the control, where an entity has its own.
    if (value.contains("labels")) {
      row["entities"].push_back(std::move(value));
    } else if (kind.is_string()) {
      row.emplace(kind.get<std::string>(), true);  // So that it is named as unused.
    }
  }
  return only(std::move(row));
}

bool is_label_studio_min(const Json& row) {
  const auto has_regions = [](const Json& value) {
    return value.is_array() && !value.empty() && value.front().contains("labels") && value.front().contains("start");
  };
  return row.contains("annotation_id") || row.contains("lead_time") ||
         std::any_of(row.begin(), row.end(), has_regions) ||
         (row.contains("annotator") && row.contains("id") && !row.contains("tokens"));
}

/// A task that nobody has opened has no annotator, and one in which nothing was found has no spans.
Objects unwrap_label_studio_min(Json row, bool annotated, Accounting& accounting) {
  const auto has = [&](const char* key) {
    return row.contains(key) && !row[key].is_null() && !is_empty_text(row[key]);
  };
  const auto is_list = [](const Json& value) { return value.is_structured(); };
  if (!annotated || has("annotation_id") || has("annotator") || std::any_of(row.begin(), row.end(), is_list))
    return only(std::move(row));
  accounting.leave_out("with no annotation");
  return {};
}

bool is_prodigy(const Json& row) {
  return prodigy_answer(row) || row.contains("_task_hash") || row.contains("_input_hash") ||
         (row.contains("text") && lists_objects_with(row, "tokens", "text") &&
          lists_objects_with(row, "tokens", "start"));
}

Objects unwrap_prodigy(Json row, bool annotated, Accounting& accounting) {
  const std::optional<std::string> answer = prodigy_answer(row);
  if (annotated && answer && answer != "accept") {
    accounting.leave_out(fmt::format("whose answer is {}", *answer));
    return {};
  }
  if (answer && annotated) row.erase("answer");
  if (lists_objects_with(row, "tokens", "text")) {
    for (Json& token : row["tokens"]) token = token.contains("text") ? Json(token["text"]) : Json();
  }
  if (!list_at(row, "spans").empty()) {  // Merged verdicts stand on each span.
    std::erase_if(row["spans"].get_ref<Json::array_t&>(),
                  [](const Json& span) { return prodigy_answer(span).value_or("accept") != "accept"; });
  }
  return only(std::move(row));
}

bool is_spacy_corpus(const Json& row) { return lists_objects_with(row, "paragraphs", "sentences"); }

/// The training files of spaCy 2: documents, paragraphs, sentences, and tokens with `orth` and `ner`.
Objects unwrap_spacy_corpus(Json document, bool /*annotated*/, Accounting& /*accounting*/) {
  Objects rows;
  for (const Json& paragraph : document["paragraphs"]) {
    for (const Json& sentence : list_at(paragraph, "sentences")) {
      Json& row = rows.emplace_back(Json{{"tokens", Json::array()}});
      for (const Json& token : list_at(sentence, "tokens")) {
        row["tokens"].push_back(token.contains("orth") ? token["orth"] : Json());
        if (token.contains("ner")) row["ner"].push_back(token["ner"]);
      }
    }
  }
  return rows;
}

bool is_spacy_doc(const Json& row) {
  return row.contains("text") && !row.contains("entities") &&
         (row.contains("ents") ||
          (lists_objects_with(row, "tokens", "start") && !lists_objects_with(row, "tokens", "text")));
}

/// `Doc.to_json`, whose tokens are offsets, and whose spans come in named groups.
Objects unwrap_spacy_doc(Json row, bool /*annotated*/, Accounting& /*accounting*/) {
  row.erase("tokens");
  row.erase("sents");
  if (!row.contains("spans") || !row["spans"].is_object()) return only(std::move(row));
  const Json groups = std::move(row["spans"]);
  row.erase("spans");
  for (const auto& [name, spans] : groups.items()) row["spans." + name] = spans;
  return only(std::move(row));
}

bool is_spacy_list(const Json& row) {
  const Json& pairs = list_at(row, "annotations");
  return std::any_of(pairs.begin(), pairs.end(), spacy_pair_as_object);
}

/// spaCy's pairs within one object, as NER Annotator saves them, with null for a text that was skipped.
Objects unwrap_spacy_list(Json file, bool /*annotated*/, Accounting& accounting) {
  Objects rows;
  for (const Json& pair : file["annotations"]) {
    std::optional<Json> row = spacy_pair_as_object(pair);
    if (pair.is_null() || (row && is_empty_text((*row)["text"]))) {
      accounting.leave_out("with no text");
    } else {
      rows.push_back(row ? std::move(*row) : Json::object());
    }
  }
  return rows;
}

bool is_dataturks(const Json& row) {
  return row.contains("content") && row.contains("annotation") &&
         (row["annotation"].empty() || lists_objects_with(row, "annotation", "points"));
}

/// Each annotation has labels, and the `points` that they apply to.
Objects unwrap_dataturks(Json row, bool annotated, Accounting& accounting) {
  if (annotated && row["annotation"].is_null()) {
    accounting.leave_out("with no annotation");
    return {};
  }
  Json spans = Json::array();
  for (const Json& annotation : list_at(row, "annotation")) {
    if (!annotation.contains("points")) spans.push_back(annotation);
    for (Json span : list_at(annotation, "points")) {
      if (span.is_object() && annotation.contains("label")) span["label"] = annotation["label"];
      spans.push_back(std::move(span));
    }
  }
  row["annotation"] = std::move(spans);
  return only(std::move(row));
}

/// Its spans, as triples or as objects with `start_offset`, are among the plain forms.
bool is_doccano(const Json& row) {
  return row.contains("Comments") || row.contains("annotation_approver") ||
         lists_objects_with(row, "entities", "start_offset") || lists_objects_with(row, "annotations", "start_offset");
}

constexpr auto kExports = std::to_array<Export>({
    {"Label Studio", is_label_studio, unwrap_label_studio},
    {"Label Studio's JSON-MIN", is_label_studio_min, unwrap_label_studio_min, true},
    {"Prodigy", is_prodigy, unwrap_prodigy, true},
    {"spaCy's training data", is_spacy_corpus, unwrap_spacy_corpus},
    {"spaCy's Doc", is_spacy_doc, unwrap_spacy_doc, true},
    {"spaCy's lists", is_spacy_list, unwrap_spacy_list},
    {"Dataturks", is_dataturks, unwrap_dataturks},
    {"doccano", is_doccano, as_it_is},
});

}  // namespace

const Export* find_export(const Json& row) {
  const auto* found = std::ranges::find_if(kExports, [&](const Export& each) { return each.matches(row); });
  return found == kExports.end() ? nullptr : found;
}

}  // namespace lockstep
