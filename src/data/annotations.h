#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.h"

// What the exports of annotation tools have in common for labelled texts and for tagged spans.

namespace lockstep {

/// Prodigy's verdict on a row: "accept", "reject" or "ignore". Nothing if its `answer` is absent or anything else.
std::optional<std::string> prodigy_answer(const Json& row);

/// Whether `row` is a task of Label Studio's full JSON export: `data` beside a list of `annotations`.
bool is_label_studio_task(const Json& row);

struct LabelStudioAnnotation {
  /// The `value` of each result, with the result's `type` and `from_name` added. Relations have none.
  std::vector<Json> values;
  bool disputed = false;  ///< Another annotation has other values, and none is marked as the ground truth.
};

/// The task's ground truth, or else its first annotation that was not cancelled. Nothing if it has neither.
std::optional<LabelStudioAnnotation> label_studio_annotation(const Json& task);

/// Whether `key` is one that Label Studio, Prodigy or doccano adds for its own records, such as `lead_time`.
bool is_bookkeeping_key(std::string_view key);

}  // namespace lockstep
