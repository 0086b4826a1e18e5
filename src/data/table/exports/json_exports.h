#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/json_objects.h"

namespace lockstep {

/// An object of an export, as a flat row.
struct ExportedRow {
  Json fields;
  std::vector<std::string> label_keys;  ///< The keys in which the format says that labels are.
  std::string left_out;                 ///< Why this is no example to learn from; empty if it is one.
  bool disputed = false;                ///< Its annotators disagree.
};

/// A form of JSON that some tool writes, known by its structure.
struct JsonExport {
  std::string_view name;
  bool (*fits)(const Json& object);
  /// `label_key` is what a flag or the training file names, or empty.
  ExportedRow (*flatten)(Json object, std::string_view label_key);
  std::span<const std::string_view> own_keys;  ///< Those that hold neither a text nor a label.
  bool lists_one_choice = false;               ///< It writes a list even where an example has one class.
  bool omits_missing_label = false;            ///< A row that nobody has annotated lacks the key.
};

/// The export that `sample` is of; for ordinary JSON, one with no name that changes nothing.
const JsonExport& find_json_export(std::span<const JsonObject> sample);

}  // namespace lockstep
