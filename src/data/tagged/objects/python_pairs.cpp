#include <algorithm>
#include <cctype>

#include "data/cells.h"
#include "data/tagged/objects/object_source.h"

namespace lockstep {
namespace {

/// Without a `TRAIN_DATA =` before it.
std::string_view assigned_value(std::string_view line) {
  const auto is_name = [](char letter) { return std::isalnum(static_cast<uint8_t>(letter)) != 0 || letter == '_'; };
  const std::string_view rest = trim_cell(line.substr(std::ranges::find_if_not(line, is_name) - line.begin()));
  return rest.starts_with('=') ? rest.substr(1) : line;
}

bool opens_list_of_tuples(const Lookahead& lines) {
  std::string start(trim_cell(assigned_value(lines.held().front())).substr(0, 64));
  for (size_t i = 1; i < std::min<size_t>(lines.held().size(), 3); ++i)
    start += trim_cell(lines.held()[i]).substr(0, 2);
  std::erase(start, ' ');
  const auto has_entities = [](const std::string& line) { return line.find("entities") != std::string::npos; };
  return (start.starts_with("[(\"") || start.starts_with("[('")) && std::ranges::any_of(lines.held(), has_entities);
}

}  // namespace

std::unique_ptr<TaggedSource> open_python_pairs(Lookahead& lines, const TaggedRequest& request) {
  if (!opens_list_of_tuples(lines)) return nullptr;
  const int64_t line = lines.line_number();
  std::string text(assigned_value(lines.held().front()));
  for (lines.drop(); lines.peek() != nullptr; lines.drop()) {
    (text += '\n') += *lines.peek();
    if (text.size() > kLongestLine)
      reject("{}: the list is longer than the limit of {} MiB\nSave it as JSON.", lines.name(), kLongestLine >> 20);
  }
  std::optional<Json> pairs = parse_python_value(text);
  if (!pairs || !std::all_of(pairs->begin(), pairs->end(), spacy_pair_as_object)) {
    reject(
        "{}: this starts as spaCy's list of texts and entities, but holds other Python too\nSave the list with "
        "json.dump.",
        lines.where(line));
  }
  auto next = [pairs = std::move(*pairs), line, taken = size_t{0}](bool /*wait*/) mutable -> std::optional<JsonObject> {
    if (taken == pairs.size()) return std::nullopt;
    return JsonObject{.value = *spacy_pair_as_object(pairs[taken++]), .line = line};
  };
  return open_object_rows({fmt::format("spaCy's list, in Python ({})", lines.description()), std::move(next)}, lines,
                          request);
}

}  // namespace lockstep
