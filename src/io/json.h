#pragma once

#include <nlohmann/json.hpp>

#include <filesystem>
#include <string>
#include <string_view>

#include "base/error.h"

namespace lockstep {

/// Keeps keys in the order that they were written, and so finds one by a linear search. To build a large object, call
/// `emplace_back` on a `Json::object_t`.
using Json = nlohmann::ordered_json;

constexpr int kDeepestJson = 64;

/// To check ahead of parsing, since copying and printing a value recurse.
bool nests_deeper_than(std::string_view text, int levels);

/// Throws an InputError that starts with `where`, on bad syntax or nesting beyond kDeepestJson.
Json parse_json(std::string_view text, const std::string& where);

/// The same for text that Lockstep wrote, which may be torn: then the result `is_discarded`. Use one of these two
/// rather than `Json::parse`, which takes time quadratic in an object's keys.
Json try_parse_json(std::string_view text);

/// A file that holds one JSON object.
Json read_json(const std::filesystem::path& path);

/// Replaces the file atomically.
void write_json(const std::filesystem::path& path, const Json& value);

/// `value` on one line, with a space after each colon and comma, and floats to `digits` significant digits.
std::string json_line(const Json& value, int digits = 8);

/// `object[key]`, or `fallback` where that is absent or null. Throws an InputError for a value of another type.
template <typename T>
T json_field(const Json& object, const std::string& key, T fallback, const std::string& where) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return fallback;
  try {
    return found->template get<T>();
  } catch (const Json::exception&) {
    reject("{}: \"{}\" has an unexpected value, {}", where, key, quote(json_line(*found)));
  }
}

}  // namespace lockstep
