#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/json.h"

namespace lockstep {

/// A JSON object from one of a tokenizer's files, which is empty where the model has none.
struct Settings {
  Json json = Json::object();
  std::string where;

  template <typename T>
  T get(const std::string& key, T fallback) const {
    return json_field(json, key, std::move(fallback), where);
  }
  std::string text(const std::string& key) const { return get<std::string>(key, ""); }
  std::optional<bool> flag(const std::string& key) const {
    return get(key, Json()).is_null() ? std::nullopt : std::optional(get(key, false));
  }
  Settings part(const std::string& key) const { return {get(key, Json::object()), where}; }

  /// The components of one stage of the pipeline in order, with each `Sequence` opened. `list` is its key for them.
  std::vector<Settings> components(const std::string& stage, const std::string& list) const;
};

/// Throws an InputError that says which ones we have.
[[noreturn]] void reject_component(const std::string& where, std::string_view what, const std::string& name,
                                   const std::vector<std::string>& known);

/// The row of `table` with this `name`.
template <typename Table>
const auto& named_row(const Table& table, const std::string& name, std::string_view what, const std::string& where) {
  std::vector<std::string> known;
  for (const auto& row : table) {
    if (row.name == name) return row;
    known.emplace_back(row.name);
  }
  reject_component(where, what, name, known);
}

}  // namespace lockstep
