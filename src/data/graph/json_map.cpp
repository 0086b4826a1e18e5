#include "data/graph/json_map.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/numbers.h"
#include "data/cells.h"
#include "io/json.h"

namespace lockstep {
namespace {

constexpr size_t kMostMapColumns = 1000;

/// Makes rows as the parser goes, since a document that keeps its keys' order takes time quadratic in their number.
class MapReader final : public Json::json_sax_t {
 public:
  MapReader(JsonMap& map, const Lookahead& lines, NodeFile kind)
      : map_(map), name_(lines.name()), line_(lines.line_number()), kind_(kind) {
    map_.header = {"node"};
  }

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(number_integer_t value) override { return put(value); }
  bool number_unsigned(number_unsigned_t value) override { return put(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return put(value); }
  bool string(string_t& value) override { return put(value); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_object(size_t /*size*/) override {
    if (list_ || ++depth_ > 2) reject_nesting();
    return true;
  }
  bool key(string_t& key) override {
    if (depth_ == 1) map_.rows.push_back({.cells = {key}, .line = line_});
    column_ = depth_ > 1 ? key : kind_ == NodeFile::features ? "features" : "label";
    return true;
  }
  bool end_object() override { return depth_-- > 0; }
  bool start_array(size_t /*size*/) override {
    if (list_ || depth_ == 0) reject_nesting();
    list_ = Json::array();
    return true;
  }
  bool end_array() override { return put(*std::exchange(list_, std::nullopt)); }

  bool parse_error(size_t /*position*/, const std::string& token, const Json::exception& /*error*/) override {
    reject("{}: the JSON is faulty at {}{}", name_, quote(token),
           map_.rows.empty() ? "" : ", near the node " + quote(map_.rows.back().cells[0]));
  }

 private:
  bool put(const Json& value) {
    if (list_) {
      list_->push_back(value);
      return true;
    }
    if (map_.rows.empty()) reject_nesting();
    const size_t at = std::find(map_.header.begin() + 1, map_.header.end(), column_) - map_.header.begin();
    if (at > kMostMapColumns) {
      reject("{}: the nodes have more than the limit of {} keys\nGive many features as one list.", name_,
             kMostMapColumns);
    }
    if (at == map_.header.size()) map_.header.push_back(column_);
    Cells& cells = map_.rows.back().cells;
    cells.resize(std::max(cells.size(), at + 1));
    if (!value.is_null()) cells[at] = value.is_string() ? value.get<std::string>() : value.dump();
    return true;
  }

  [[noreturn]] void reject_nesting() const {
    reject("{}: the JSON is nested too deeply\nExpected a map from each node to a list, as in {{\"ann\": [0.5, 2]}}.",
           name_);
  }

  JsonMap& map_;
  std::string name_;
  int64_t line_;
  NodeFile kind_;
  int depth_ = 0;
  std::string column_;
  std::optional<Json> list_;
};

/// The whole numbers from 0 that a list holds; nothing for any other cell.
std::optional<std::vector<int64_t>> indices_in(const Row& row) {
  const std::string_view cell = cell_of(row, 1);
  if (!cell.starts_with('[')) return std::nullopt;
  std::vector<int64_t> indices;
  for (const std::string& item : split_at_commas(cell.substr(1, cell.size() - 2))) {
    if (indices.emplace_back(parse_integer(item).value_or(-1)) < 0) return std::nullopt;
  }
  return indices;
}

/// SNAP and Karate Club list the features that a node has. Lists of one length could be values as well.
void rewrite_index_lists(JsonMap& map) {
  std::vector<std::vector<int64_t>> lists;
  std::set<int64_t> used;
  bool ragged = false;
  bool repeats = false;
  bool ascending = true;
  for (const Row& row : map.rows) {
    std::optional<std::vector<int64_t>> list = indices_in(row);
    if (!list) return;
    ragged |= !lists.empty() && list->size() != lists.front().size();
    ascending &= std::ranges::is_sorted(*list);
    std::ranges::sort(*list);
    repeats |= std::ranges::adjacent_find(*list) != list->end();
    used.insert(list->begin(), list->end());
    lists.push_back(std::move(*list));
  }
  if (used.empty() || (!ragged && repeats)) return;
  if (!ragged) {
    const bool numbered = ascending && *used.rbegin() / 2 < std::ssize(used);
    map.doubt =
        fmt::format("the lists could be values, or the indices of the features that a node has, and are read as {}\n{}",
                    numbered ? "indices" : "values",
                    numbered ? "If they are values, write them with a decimal point."
                             : "If they are indices, write a row of index:1 pairs for each node.");
    if (!numbered) return;
  }
  for (size_t i = 0; i < lists.size(); ++i) {
    const std::set<int64_t> distinct(lists[i].begin(), lists[i].end());
    map.rows[i].cells[1] = distinct.empty() ? "" : fmt::format("{}:1", fmt::join(distinct, ":1 "));
  }
}

}  // namespace

JsonMap read_json_map(Lookahead& lines, NodeFile kind) {
  JsonMap map;
  MapReader reader(map, lines, kind);
  std::string text;
  while (const std::optional<std::string_view> line = lines.take()) {
    (text += *line) += '\n';
    if (text.size() > kLongestLine) {
      reject("{}: the JSON map is larger than the limit of {} MB\nWrite a row or an object for each node.",
             lines.name(), kLongestLine >> 20);
    }
  }
  Json::sax_parse(text, &reader);
  if (kind == NodeFile::features && map.header.size() == 2) rewrite_index_lists(map);
  return map;
}

}  // namespace lockstep
