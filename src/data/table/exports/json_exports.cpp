#include "data/table/exports/json_exports.h"

#include <algorithm>
#include <array>

#include "data/annotations.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

bool holds(const Json& object, const char* key, Json::value_t type) {
  return object.contains(key) && object[key].type() == type;
}

ExportedRow as_it_is(Json object, std::string_view /*label_key*/) { return {.fields = std::move(object)}; }

/// A taxonomy's choice is a path from its root.
Json joined_paths(const Json& paths) {
  Json labels = Json::array();
  for (const Json& path : paths) {
    std::string label;
    for (const Json& step : path)
      label += (label.empty() ? "" : " / ") + (step.is_string() ? step.get<std::string>() : step.dump());
    labels.push_back(std::move(label));
  }
  return labels;
}

/// Each control of the labelling interface becomes a key, as in JSON-MIN.
ExportedRow flatten_label_studio(Json task, std::string_view /*label_key*/) {
  ExportedRow row{.fields = is_label_studio_task(task) ? task["data"] : task};
  if (task.contains("id") && !row.fields.contains("id")) row.fields["id"] = task["id"];
  const std::optional<LabelStudioAnnotation> annotation = label_studio_annotation(task);
  if (!annotation || annotation->values.empty()) {
    row.left_out = "with no annotation";
    return row;
  }
  row.disputed = annotation->disputed;
  for (const Json& value : annotation->values) {
    const bool of_a_span = value.contains("start");
    std::string key =
        holds(value, "from_name", Json::value_t::string) ? value["from_name"].get<std::string>() : "label";
    if (of_a_span) {
      row.fields["spans"] = Json::array({value});
    } else if (holds(value, "text", Json::value_t::array) && value["text"].size() == 1) {
      row.fields[key] = value["text"][0];
    }
    for (const std::string_view type : {"choices", "taxonomy", "rating", "number"}) {
      if (of_a_span || !value.contains(type)) continue;
      row.fields[key] = type == "taxonomy" ? joined_paths(value[type]) : value[type];
      row.label_keys.push_back(key);
    }
  }
  return row;
}

bool is_label_studio_min(const Json& object) {
  return object.contains("annotator") && (object.contains("annotation_id") || object.contains("lead_time"));
}

ExportedRow flatten_label_studio_min(Json object, std::string_view /*label_key*/) {
  for (Json& value : object) {
    if (!value.is_array() || value.size() != 1) continue;
    if (value[0].contains("rating")) {
      value = Json(value[0]["rating"]);
    } else if (value[0].contains("taxonomy")) {
      value = joined_paths(value[0]["taxonomy"]);
    }
  }
  return {.fields = std::move(object)};
}

bool is_prodigy(const Json& object) { return object.contains("text") && prodigy_answer(object); }

ExportedRow flatten_prodigy(Json object, std::string_view label_key) {
  ExportedRow row;
  const std::string answer = prodigy_answer(object).value_or("accept");
  // Where one label was put to the annotator, the answers themselves are the classes.
  if (answer == "ignore" || (answer == "reject" && fold_name(label_key) != "answer")) {
    row.left_out = fmt::format("with the answer \"{}\"", answer);
  }
  // Beside options to choose from, `label` is only a heading.
  const bool chosen = object.contains("options") || !object.contains("label");
  if (chosen && holds(object, "accept", Json::value_t::array)) row.label_keys = {"accept"};
  row.fields = std::move(object);
  return row;
}

bool is_spacy(const Json& object) { return holds(object, "cats", Json::value_t::object); }

ExportedRow flatten_spacy(Json object, std::string_view /*label_key*/) {
  return {.fields = std::move(object), .label_keys = {"cats"}};
}

/// Later versions write `text` and `label`, which need no reader. Some between wrote the text as `data`.
bool is_doccano(const Json& object) {
  if (holds(object, "data", Json::value_t::string))
    return object.contains("id") && holds(object, "label", Json::value_t::array);
  return object.contains("text") && holds(object, "annotations", Json::value_t::array) &&
         !object["annotations"].empty() && object["annotations"][0].contains("label") &&
         object["annotations"][0].contains("user") && !object["annotations"][0].contains("start_offset");
}

ExportedRow flatten_doccano(Json object, std::string_view /*label_key*/) {
  if (!holds(object, "annotations", Json::value_t::array)) return {.fields = std::move(object)};
  for (Json& annotation : object["annotations"]) {
    if (annotation.contains("label")) annotation = Json(annotation["label"]);
  }
  return {.fields = std::move(object), .label_keys = {"annotations"}};
}

bool is_translation(const Json& object) { return holds(object, "translation", Json::value_t::object); }

/// {"translation": {"de": ..., "en": ...}} has the keys "de" and "en".
ExportedRow flatten_translation(Json object, std::string_view /*label_key*/) {
  if (is_translation(object)) {
    const Json texts = object["translation"];
    object.erase("translation");
    object.update(texts);
  }
  return {.fields = std::move(object)};
}

constexpr auto kProdigyKeys =
    std::to_array<std::string_view>({"answer", "options", "score", "priority", "tokens", "meta", "config"});

// clang-format off
constexpr auto kJsonExports = std::to_array<JsonExport>({
    {.name = "Label Studio", .fits = is_label_studio_task, .flatten = flatten_label_studio,
     .lists_one_choice = true, .omits_missing_label = true},
    {.name = "Label Studio's JSON-MIN", .fits = is_label_studio_min, .flatten = flatten_label_studio_min,
     .omits_missing_label = true},
    {.name = "Prodigy", .fits = is_prodigy, .flatten = flatten_prodigy, .own_keys = kProdigyKeys,
     .lists_one_choice = true},
    {.name = "spaCy", .fits = is_spacy, .flatten = flatten_spacy, .lists_one_choice = true},
    {.name = "doccano", .fits = is_doccano, .flatten = flatten_doccano},
    {.name = "Hugging Face translations", .fits = is_translation, .flatten = flatten_translation},
});
// clang-format on

}  // namespace

const JsonExport& find_json_export(std::span<const JsonObject> sample) {
  static constexpr JsonExport kOrdinary{.flatten = as_it_is};
  // One question in a thousand may well have the answer "accept".
  const auto is_other_answer = [](const JsonObject& each) {
    return each.value.contains("answer") && !each.value["answer"].is_null() && !prodigy_answer(each.value);
  };
  for (const JsonExport& each : kJsonExports) {
    if (each.fits == is_prodigy && std::ranges::any_of(sample, is_other_answer)) continue;
    if (std::ranges::any_of(sample, each.fits, &JsonObject::value)) return each;
  }
  return kOrdinary;
}

}  // namespace lockstep
