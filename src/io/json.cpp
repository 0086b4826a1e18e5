#include "io/json.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/printable.h"
#include "io/files.h"

namespace lockstep {
namespace {

/// An ordered object with a hash index, for the parser alone: that adds keys only through `operator[]`.
template <typename Key, typename Value, typename... Rest>
class IndexedObject : public nlohmann::ordered_map<Key, Value, Rest...> {
 public:
  Value& operator[](const Key& key) {
    const auto [place, added] = places_.emplace(key, this->size());
    if (added) this->emplace_back(key, Value());
    return this->data()[place->second].second;
  }

 private:
  std::unordered_map<Key, size_t> places_;
};

Json parse_in_linear_time(std::string_view text, bool allow_exceptions) {
  constexpr int64_t kFewKeys = 1000;  // Up to here, searching costs less than an index and a copy.
  if (std::ranges::count(text, ':') <= kFewKeys) return Json::parse(text, nullptr, allow_exceptions);
  return nlohmann::basic_json<IndexedObject>::parse(text, nullptr, allow_exceptions);
}

std::string dump(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void append(std::string& line, const Json& value, int digits) {
  if (value.is_structured()) {
    line += value.is_object() ? '{' : '[';
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (item != value.begin()) line += ", ";
      if (value.is_object()) line += dump(item.key()) + ": ";
      append(line, *item, digits);
    }
    line += value.is_object() ? '}' : ']';
  } else if (value.is_number_float() && std::isfinite(value.get<double>())) {
    const std::string number = fmt::format("{:.{}g}", value.get<double>(), digits);
    line += number.find_first_of(".e") == std::string::npos ? number + ".0" : number;
  } else {
    line += dump(value);
  }
}

}  // namespace

bool nests_deeper_than(std::string_view text, int levels) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= levels; ++i) {
    const char letter = text[i];
    if (letter == '"') in_string = !in_string;
    if (in_string && letter == '\\') ++i;
    if (!in_string && (letter == '[' || letter == '{')) ++depth;
    if (!in_string && (letter == ']' || letter == '}')) --depth;
  }
  return depth > levels;
}

Json parse_json(std::string_view text, const std::string& where) {
  if (nests_deeper_than(text, kDeepestJson))
    reject("{}: the JSON nests deeper than the limit of {} levels", where, kDeepestJson);
  try {
    return parse_in_linear_time(text, true);
  } catch (const Json::exception& error) {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);  // The library's code for the error.
    reject("{}: not valid JSON: {}", where, reason.substr(0, reason.find("; last read")).substr(0, 200));
  }
}

Json try_parse_json(std::string_view text) { return parse_in_linear_time(text, false); }

Json read_json(const std::filesystem::path& path) {
  Json value = parse_json(read_file(path), path.string());
  if (!value.is_object()) reject("{}: expected a JSON object, found {}", path.string(), value.type_name());
  return value;
}

void write_json(const std::filesystem::path& path, const Json& value) { write_file(path, dump(value, 2) + '\n'); }

std::string json_line(const Json& value, int digits) {
  std::string line;
  append(line, value, digits);
  return printable(line);
}

}  // namespace lockstep
