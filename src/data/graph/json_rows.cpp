#include "data/graph/json_rows.h"

#include <algorithm>

#include "base/error.h"
#include "data/cells.h"
#include "data/graph/json_map.h"

namespace lockstep {
namespace {

constexpr size_t kSampleObjects = 1000;
constexpr size_t kMostKeys = 10'000;

/// How the first object starts.
struct FirstMember {
  std::string key;
  bool structured = false;  ///< Its value is a list or an object.
};

std::optional<FirstMember> first_member(const Lookahead& lines) {
  constexpr size_t kBytesExamined = 1024;
  std::string start;
  for (auto line = lines.held().begin(); line != lines.held().end() && start.size() < kBytesExamined; ++line) {
    start += trim_cell(*line).substr(0, kBytesExamined);
  }
  const size_t open = start.find_first_not_of(' ', 1);
  const size_t close = open < start.size() ? start.find('"', open + 1) : open;
  if (!start.starts_with('{') || close == std::string::npos || start[open] != '"') return std::nullopt;
  const size_t value = start.find_first_not_of(" :", close + 1);
  return FirstMember{.key = start.substr(open + 1, close - open - 1),
                     .structured = value != std::string::npos && (start[value] == '[' || start[value] == '{')};
}

bool is_json_lines(Lookahead& lines) {
  if (!trim_cell(lines.held().front()).ends_with('}')) return false;
  lines.peek(1);
  const auto starts_object = [](const std::string& line) { return trim_cell(line).starts_with('{'); };
  return std::ranges::count_if(lines.held(), starts_object) > 1;
}

/// Whether the file is one object whose keys are nodes. Throws for a whole graph in one object.
bool is_map(Lookahead& lines, NodeFile kind, const IsNode& is_node) {
  const std::optional<FirstMember> first = first_member(lines);
  if (!first || kind == NodeFile::ids || is_json_lines(lines)) return false;
  if (kind != NodeFile::edges) {
    const bool keyed_by_node = is_integer(first->key) || (is_node && is_node(first->key));
    return keyed_by_node || (kind == NodeFile::features && first->structured);
  }
  if (first->structured || first->key == "directed") {
    reject(
        "{}: this is a graph in one JSON object, as node-link data or adjacency lists, which is not read\n"
        "Write a row or an object for each edge, as NetworkX's write_edgelist does.",
        lines.name());
  }
  return false;
}

}  // namespace

std::unique_ptr<JsonRows> JsonRows::open(Lookahead& lines, NodeFile kind, const IsNode& is_node) {
  const std::string_view start = trim_cell(lines.held().front());
  const bool opens = start == "{" || start == "[" || start.starts_with("[{\"") ||
                     (start.starts_with('{') && start.find("\":") != std::string_view::npos);
  if (!opens) return nullptr;
  std::unique_ptr<JsonRows> rows(new JsonRows(lines));
  if (is_map(lines, kind, is_node)) {
    JsonMap map = read_json_map(lines, kind);
    rows->header_ = std::move(map.header);
    rows->held_ = std::move(map.rows);
    rows->doubt_ = std::move(map.doubt);
  } else {
    rows->read_sample();
  }
  if (rows->held_.empty()) reject("{}: the file has no rows", lines.name());
  return rows;
}

void JsonRows::read_sample() {
  objects_.emplace(lines_);
  std::vector<JsonObject> sample;
  std::set<std::string> known;
  while (sample.size() < kSampleObjects) {
    std::optional<JsonObject> object = objects_->next(sample.empty());
    if (!object) break;
    for (const auto& [key, value] : object->value.items()) {
      if (known.insert(key).second) header_.push_back(key);
    }
    if (header_.size() > kMostKeys) {
      reject("{}: the objects have more than the limit of {} keys\nGive many features as one list.",
             lines_.where(object->line), kMostKeys);
    }
    sample.push_back(std::move(*object));
  }
  for (const JsonObject& object : sample) hold(object);
}

bool JsonRows::read(bool wait) {
  const std::optional<JsonObject> object = objects_ ? objects_->next(wait) : std::nullopt;
  if (object) hold(*object);
  return object.has_value();
}

void JsonRows::hold(const JsonObject& object) {
  Row row{.cells = Cells(header_.size()), .line = object.line};
  for (size_t at = 0; const auto& [key, value] : object.value.items()) {
    // The keys mostly come in the header's order.
    if (at >= header_.size() || header_[at] != key) at = std::ranges::find(header_, key) - header_.begin();
    if (at == header_.size()) {
      if (late_keys_.size() < kMostKeys) late_keys_.insert(key);
    } else if (!value.is_null()) {
      row.cells[at] = value.is_string() ? value.get<std::string>() : value.dump();
    }
    ++at;
  }
  if (row.filled() == 0) {
    reject("{}: expected an object with the first line's keys: {}", lines_.where(object.line), list_names(header_));
  }
  held_.push_back(std::move(row));
}

std::optional<Row> JsonRows::next() {
  if (held_.empty() && !read(true)) return std::nullopt;
  Row row = std::move(held_.front());
  held_.pop_front();
  return row;
}

void JsonRows::account(Accounting& accounting) const {
  if (!doubt_.empty()) accounting.warn("{}", doubt_);
  for (const std::string& key : late_keys_) accounting.unused(quote(key));
}

}  // namespace lockstep
