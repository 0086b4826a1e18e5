#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "base/numbers.h"
#include "io/answers/answer_format.h"
#include "io/csv.h"

namespace lockstep {
namespace {

/// A row's cells, each with its column's name.
using NamedCells = std::vector<std::pair<std::string, std::string>>;

std::string cell_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_null()) return "";
  // Labels are joined as --multi-label reads them, where that can be undone.
  const auto is_plain = [](const Json& item) {
    return item.is_string() && cell_text(item).find(',') == std::string::npos;
  };
  if (!value.is_array() || !std::ranges::all_of(value, is_plain)) return json_line(value);
  return fmt::to_string(fmt::join(value.get<std::vector<std::string>>(), ","));
}

void flatten(const std::string& name, const Json& value, NamedCells& cells) {
  if (value.is_object() || (name == "embedding" && value.is_array())) {
    for (const auto& [key, member] : value.items()) flatten(name + '.' + key, member, cells);
  } else {
    cells.emplace_back(name, cell_text(value));
  }
}

/// Whether a value is a list of objects, or of lists.
bool takes_rows(const Json& value) { return value.is_array() && !value.empty() && value.front().is_structured(); }

/// A row for each item of `list`, after the cells that they `share`. Lists within it are numbered from 1.
void add_item_rows(const std::string& name, const Json& list, const NamedCells& share, std::vector<NamedCells>& rows) {
  for (size_t i = 0; i < list.size(); ++i) {
    NamedCells cells = share;
    if (takes_rows(list[i])) {
      cells.emplace_back(name, std::to_string(i + 1));
      add_item_rows(name, list[i], cells, rows);
    } else {
      flatten(name, list[i], cells);
      rows.push_back(std::move(cells));
    }
  }
}

/// As OWASP advises. A negative number is no formula.
std::string disarmed(std::string text) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  const bool formula =
      start != std::string::npos && std::string_view("=+-@").find(text[start]) != std::string_view::npos;
  return formula && !(text[0] == '-' && parse_number(text)) ? '\'' + text : text;
}

class TableFormat final : public AnswerFormat {
 public:
  TableFormat(char delimiter, Json example) : delimiter_(delimiter), example_(std::move(example)) {}

  std::string append(std::span<const Answer> answers) override {
    std::string text = columns_.empty() ? start(answers) : "";
    for (const Answer& answer : answers) {
      ++inputs_;
      for (NamedCells& cells : rows_of(answer.value)) {
        std::vector<std::string> row(columns_.size());
        size_t next = 0;
        if (list_) row[next++] = std::to_string(inputs_);
        for (const Json& kept : answer.kept) row.at(next++) = kept.is_number() ? kept.dump() : cell_text(kept);
        for (auto& [name, cell] : cells) row[column_of(name)] = std::move(cell);
        text += line_of(row);
      }
    }
    return text;
  }

 private:
  /// Settles the columns from the example and the first answers, and returns the header.
  std::string start(std::span<const Answer> answers) {
    std::vector<const Json*> shown{&example_};
    for (const Answer& answer : answers) shown.push_back(&answer.value);
    Json names = Json::object();
    for (const Json* value : shown) {
      for (const auto& [key, member] : value->items()) {
        if (!list_ && takes_rows(member)) list_ = key;
      }
    }
    std::vector<std::string> own;
    for (const Json* value : shown) {
      for (const NamedCells& cells : rows_of(*value)) {
        for (const auto& [name, cell] : cells) {
          if (places_.emplace(name, own.size()).second) names[own.emplace_back(name)];
        }
      }
    }
    if (list_) names[columns_.emplace_back("row")];
    const Json kept = renamed_apart(answers.empty() ? Json() : answers.front().kept, names);
    for (const auto& [name, cell] : kept.items()) columns_.push_back(name);
    for (auto& [name, place] : places_) place += columns_.size();
    columns_.insert(columns_.end(), own.begin(), own.end());
    return columns_.empty() ? "" : line_of(columns_);
  }

  std::vector<NamedCells> rows_of(const Json& answer) const {
    NamedCells shared;
    for (const auto& [key, value] : answer.items()) {
      if (key != list_) flatten(key, value, shared);
    }
    std::vector<NamedCells> rows;
    if (list_ && answer.contains(*list_) && answer[*list_].is_array())
      add_item_rows(*list_, answer[*list_], shared, rows);
    if (rows.empty()) rows.push_back(std::move(shared));
    return rows;
  }

  size_t column_of(const std::string& name) const {
    if (const auto found = places_.find(name); found != places_.end()) return found->second;
    reject(
        "--output-format: answer {} has {}, which the first answers lack, and so the table has no column for it\n"
        "Use --output-format jsonl.",
        inputs_, quote(name));
  }

  std::string line_of(const std::vector<std::string>& cells) const {
    std::string line;
    for (const std::string& cell : cells) line += csv_cell(disarmed(cell), delimiter_) + delimiter_;
    if (cells.size() == 1 && cells.front().empty()) return "\"\"\n";  // An empty line would be passed over.
    return line.substr(0, line.size() - 1) + '\n';
  }

  char delimiter_;
  Json example_;
  std::optional<std::string> list_;  ///< The key whose items take a row each.
  std::vector<std::string> columns_;
  std::unordered_map<std::string, size_t> places_;  ///< Of the columns that answers fill.
  int64_t inputs_ = 0;
};

}  // namespace

std::unique_ptr<AnswerFormat> table_format(char delimiter, Json example) {
  return std::make_unique<TableFormat>(delimiter, std::move(example));
}

}  // namespace lockstep
