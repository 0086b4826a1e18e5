#include "data/graph/features/feature_cells.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "base/numbers.h"
#include "data/cells.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool has_any(std::string_view text, std::string_view letters) {
  return text.find_first_of(letters) != std::string_view::npos;
}

/// `1,200.50`, `1 200` or `1.200,50`.
bool has_thousands(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  size_t at = text.find_first_not_of(kDigits);
  if (at == 0 || at > 3 || text.starts_with('0') || !has_any(text.substr(at, 1), ",. '")) return false;
  const char mark = text[at];
  const auto is_group = [&](size_t start) {
    return std::min(text.find_first_not_of(kDigits, start), text.size()) == start + 3;
  };
  const size_t first = at;
  while (at < text.size() && text[at] == mark && is_group(at + 1)) at += 4;
  if (at == first) return false;
  if (at == text.size()) return true;
  return text[at] != mark && has_any(text.substr(at, 1), ",.") && is_integer(text.substr(at + 1));
}

bool is_misspelt_number(std::string_view cell) {
  const std::string folded = fold_name(cell);
  const bool sheet_error = cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'));
  if (sheet_error || folded == "inf" || folded == "_inf" || folded.ends_with("infinity")) return true;
  std::string bare(cell);
  for (const std::string_view sign : {"$", "€", "£", "¥", "%", "(", ")", "\u00A0", "\u202F", "−", "'"}) {
    for (size_t at = 0; (at = bare.find(sign)) != std::string::npos;) bare.erase(at, sign.size());
  }
  return is_number(trim_cell(bare)) || has_thousands(trim_cell(bare));
}

}  // namespace

bool is_missing_value(std::string_view cell) {
  constexpr auto kMarks =
      std::to_array<std::string_view>({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "_", "[]"});
  return cell.size() <= 4 && std::ranges::count(kMarks, fold_name(cell)) > 0;
}

std::optional<float> FeatureCells::number(std::string_view text) const {
  std::optional<double> value = parse_number(text);
  if (!value) {
    std::string spelling = fold_name(text);
    if (spelling == "true" || spelling == "false") return spelling == "true" ? 1.0F : 0.0F;
    // In `1,234` the comma may mark thousands, unless semicolons show a spreadsheet with decimal commas.
    const size_t comma = text.find(',');
    const bool thousands = comma + 4 == text.size() && !text.starts_with("0,") && !text.starts_with("-0,");
    if (comma != std::string_view::npos && (delimiter_ == ';' || !thousands)) {
      value = parse_number((spelling = text).replace(comma, 1, "."));
    }
  }
  if (!value || std::abs(*value) > std::numeric_limits<float>::max()) return std::nullopt;
  return static_cast<float>(*value);
}

const std::vector<std::string_view>* FeatureCells::split(std::string_view cell) {
  const bool bracketed = cell.starts_with('[') && cell.ends_with(']');
  if (bracketed) cell = cell.substr(1, cell.size() - 2);
  // Commas part the values unless they may be decimal ones, as in `0,5` or `0,5 1,5`.
  const bool spaced = has_any(cell, " ");
  const bool commas = bracketed || has_any(cell, ".") || cell.find(", ") != std::string_view::npos ||
                      (!spaced && (std::ranges::count(cell, ',') > 1 || std::ranges::count(cell, ':') > 1));
  if (!commas && !spaced && has_any(cell, ",") && delimiter_ != ';') return nullptr;
  const std::string_view separators = commas ? " ,\n" : " \n";
  items_.clear();
  for (size_t start = 0, end = 0; (start = cell.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = cell.find_first_of(separators, start);
    items_.push_back(cell.substr(start, end - start));
  }
  return &items_;
}

FeatureCells::Kind FeatureCells::read(std::string_view cell, std::vector<float>& values) {
  if (const std::optional<float> value = alone_ && has_any(cell, ",") ? std::nullopt : number(cell)) {
    values.push_back(*value);
    return Kind::numbers;
  }
  if (is_missing_value(cell)) return Kind::missing;
  if (!alone_ && has_thousands(cell)) return Kind::misspelt;
  const std::vector<std::string_view>* items = split(cell);
  if (items == nullptr && is_number(cell)) return Kind::ambiguous;
  const size_t before = values.size();
  for (size_t i = 0; items != nullptr && i < items->size(); ++i) {
    const std::optional<float> value = number((*items)[i]);
    if (!value && !is_missing_value((*items)[i])) break;
    values.push_back(value.value_or(NAN));
  }
  if (values.size() > before && values.size() == before + items->size()) return Kind::numbers;
  values.resize(before);
  return is_misspelt_number(cell) ? Kind::misspelt : Kind::word;
}

}  // namespace lockstep
