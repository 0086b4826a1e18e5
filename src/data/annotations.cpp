#include "data/annotations.h"

#include <algorithm>
#include <array>

#include "data/column_names.h"

namespace lockstep {
namespace {

// clang-format off
constexpr auto kBookkeepingKeys = std::to_array<std::string_view>({
    "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement",
    "_input_hash", "_task_hash", "_view_id", "_session_id", "_annotator_id", "_timestamp", "_is_binary", "config",
    "meta", "comments", "annotation_approver"});
// clang-format on

/// Early versions of Label Studio wrote `completions`.
const Json* annotations_of(const Json& task) {
  for (const char* key : {"annotations", "completions"}) {
    if (const auto found = task.find(key); found != task.end() && found->is_array()) return &*found;
  }
  return nullptr;
}

bool is_set(const Json& object, const char* key) { return object.contains(key) && object[key] == true; }

std::vector<Json> values_of(const Json& annotation) {
  std::vector<Json> values;
  for (const Json& result : annotation["result"]) {
    if (!result.contains("value") || !result["value"].is_object()) continue;
    Json& value = values.emplace_back(result["value"]);
    for (const char* key : {"type", "from_name"}) {
      if (result.contains(key)) value[key] = result[key];
    }
  }
  return values;
}

}  // namespace

std::optional<std::string> prodigy_answer(const Json& row) {
  const auto found = row.find("answer");
  if (found == row.end() || (*found != "accept" && *found != "reject" && *found != "ignore")) return std::nullopt;
  return found->get<std::string>();
}

bool is_label_studio_task(const Json& row) {
  return row.contains("data") && row["data"].is_object() && annotations_of(row) != nullptr;
}

std::optional<LabelStudioAnnotation> label_studio_annotation(const Json& task) {
  std::optional<LabelStudioAnnotation> chosen;
  const Json* annotations = annotations_of(task);
  if (annotations == nullptr) return chosen;
  for (const Json& annotation : *annotations) {
    if (!annotation.contains("result") || !annotation["result"].is_array()) continue;
    if (is_set(annotation, "was_cancelled") || is_set(annotation, "skipped")) continue;
    std::vector<Json> values = values_of(annotation);
    if (is_set(annotation, "ground_truth")) return LabelStudioAnnotation{.values = std::move(values)};
    if (!chosen) {
      chosen = {.values = std::move(values)};
    } else if (values != chosen->values) {
      chosen->disputed = true;
    }
  }
  return chosen;
}

bool is_bookkeeping_key(std::string_view key) { return std::ranges::count(kBookkeepingKeys, fold_name(key)) > 0; }

}  // namespace lockstep
