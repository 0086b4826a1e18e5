#include "data/cells.h"

#include <algorithm>
#include <array>
#include <utility>

namespace lockstep {
namespace {

constexpr auto kSpaces = std::to_array<std::string_view>({" ", "\t", "\r", "\n", "\f", "\v", "\u00A0", "\u3000"});

/// Takes one of `letters` from the front of `text`.
bool take(std::string_view& text, std::string_view letters) {
  if (text.empty() || letters.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

bool take_digits(std::string_view& text) {
  const size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
  text.remove_prefix(count);
  return count > 0;
}

/// Appends the string that `text` starts with, in JSON's quotes, and returns how many bytes it took.
size_t append_python_string(std::string_view text, std::string& json) {
  json += '"';
  size_t i = 1;
  for (; i < text.size() && text[i] != text.front(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) {
      ++i;
      json += text[i] == '\'' ? "'" : text[i] == 'x' ? "\\u00" : text.substr(i - 1, 2);
    } else {
      json += text[i] == '"' ? "\\\"" : text.substr(i, 1);
    }
  }
  if (i < text.size()) json += '"';
  return i + 1;
}

}  // namespace

std::string python_as_json(std::string_view text) {
  std::string json;
  bool spaced = false;
  for (size_t i = 0; i < text.size();) {
    const char letter = text[i] == '(' ? '[' : text[i] == ')' ? ']' : text[i];
    if (letter == ' ' || letter == '\t' || letter == '\n') {
      spaced = !json.empty();
      ++i;
      continue;
    }
    const bool closes = letter == ']' || letter == '}';
    if (closes && json.ends_with(',')) json.pop_back();
    const bool starts_item = !closes && letter != ',' && letter != ':';
    if (std::exchange(spaced, false) && starts_item &&
        std::string_view("[{,:").find(json.back()) == std::string_view::npos)
      json += ',';
    if (letter == '\'' || letter == '"') {
      i += append_python_string(text.substr(i), json);
    } else {
      json += letter;
      ++i;
    }
  }
  return json;
}

std::string_view trim_cell(std::string_view text) {
  const auto plain = [](char byte) { return byte > ' ' && byte < 0x7F; };
  while (!text.empty() && !plain(text.front())) {
    const auto* space = std::ranges::find_if(kSpaces, [&](std::string_view each) { return text.starts_with(each); });
    if (space == kSpaces.end()) break;
    text.remove_prefix(space->size());
  }
  while (!text.empty() && !plain(text.back())) {
    const auto* space = std::ranges::find_if(kSpaces, [&](std::string_view each) { return text.ends_with(each); });
    if (space == kSpaces.end()) break;
    text.remove_suffix(space->size());
  }
  return text;
}

bool is_integer(std::string_view text) {
  take(text, "+-");
  return take_digits(text) && text.empty();
}

bool is_number(std::string_view text) {
  take(text, "+-");
  const bool whole = take_digits(text);
  const bool fraction = take(text, whole ? ".," : ".") && take_digits(text);
  if (!whole && !fraction) return false;
  return take(text, "eE") ? is_integer(text) : text.empty();
}

std::optional<Json> parse_python_value(std::string_view text) {
  const std::string json = python_as_json(text);
  if (nests_deeper_than(json, kDeepestJson)) return std::nullopt;
  Json value = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  return value.is_discarded() ? std::nullopt : std::optional(std::move(value));
}

std::optional<std::vector<std::string>> parse_label_list(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return std::nullopt;
  const std::optional<Json> list = parse_python_value(text);
  if (!list) return std::nullopt;
  std::vector<std::string> items;
  for (const Json& item : *list) {
    if (item.is_structured() || item.is_null()) return std::nullopt;
    std::string label = item.is_string() ? std::string(trim_cell(item.get_ref<const std::string&>())) : item.dump();
    if (!label.empty()) items.push_back(std::move(label));
  }
  return items;
}

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    if (const auto part = trim_cell(text.substr(start, end - start)); !part.empty()) parts.emplace_back(part);
  }
  return parts;
}

}  // namespace lockstep
