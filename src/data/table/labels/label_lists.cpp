#include "data/table/labels/label_lists.h"

#include <algorithm>

#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"
#include "io/json.h"

namespace lockstep {
namespace {

using LabelList = std::optional<std::vector<std::string>>;

/// Quoted strings, and in a list also numbers and booleans, with commas or only white space between them.
LabelList parse_python_items(std::string_view text, bool strings_only) {
  constexpr std::string_view kBetween = ", \t\n";
  std::vector<std::string> items;
  for (size_t start = 0, end = 0; (start = text.find_first_not_of(kBetween, end)) != std::string_view::npos;) {
    const bool quoted = text[start] == '\'' || text[start] == '"';
    end = quoted ? text.find(text[start], start + 1) : std::min(text.find_first_of(kBetween, start), text.size());
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view item =
        quoted ? trim_cell(text.substr(start + 1, end++ - start - 1)) : text.substr(start, end - start);
    if (!quoted && (strings_only || (!parse_number(item) && !parse_bit(item)))) return std::nullopt;
    if (!item.empty()) items.emplace_back(item);
  }
  return items;
}

LabelList parse_label_object(std::string_view text) {
  const std::optional<Json> parsed = parse_python_value(text);
  if (!parsed || !parsed->is_object()) return std::nullopt;
  if (parsed->size() == 1 && parsed->contains("choices")) return parse_label_list((*parsed)["choices"].dump());
  std::vector<std::string> labels;
  for (const auto& [name, value] : parsed->items()) {
    const std::optional<bool> bit = parse_bit(value.dump());
    if (!bit) return std::nullopt;
    if (*bit) labels.push_back(name);
  }
  return labels;
}

}  // namespace

LabelList parse_labels(std::string_view cell) {
  if (cell.starts_with(kFastTextPrefix)) {
    std::vector<std::string> words = split_at(cell, ' ');
    const auto is_label = [](const std::string& word) { return word.starts_with(kFastTextPrefix); };
    return words.size() > 1 && std::ranges::all_of(words, is_label) ? LabelList(std::move(words)) : std::nullopt;
  }
  if (cell.size() < 2) return std::nullopt;
  const auto within = [&](char open, char close) { return cell.front() == open && cell.back() == close; };
  const std::string_view inside = cell.substr(1, cell.size() - 2);
  if (within('[', ']')) {
    LabelList list = parse_label_list(cell);
    return list ? std::move(list) : parse_python_items(inside, false);
  }
  if (within('{', '}')) {
    LabelList list = parse_label_object(cell);
    return list ? std::move(list) : parse_python_items(inside, true);
  }
  return within('(', ')') ? parse_python_items(inside, true) : std::nullopt;
}

std::optional<bool> parse_bit(std::string_view cell) {
  if (cell.empty() || cell.size() > 8) return std::nullopt;
  if (const std::string word = fold_name(cell); word == "true" || word == "false") return word == "true";
  const std::optional<double> number = parse_number(cell);
  return number == 0 || number == 1 ? std::optional(number == 1) : std::nullopt;
}

}  // namespace lockstep
