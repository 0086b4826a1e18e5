#include "data/graph/node_form.h"

#include <algorithm>
#include <array>

#include "data/cells.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

constexpr size_t kMostNodeTitleRows = 10;
/// Fewer ids with digits than this say nothing about a row without them.
constexpr size_t kRowsThatShowCodes = 10;

// clang-format off
constexpr auto kNodeNames = std::to_array<std::string_view>(
    {"node", "nodes", "vertex", "id", "name", "user", "item", "paper", "节点"});
constexpr auto kSourceNames = std::to_array<std::string_view>({"source", "src", "from", "head", "start", "起点"});
constexpr auto kTargetNames = std::to_array<std::string_view>(
    {"target", "tgt", "dst", "dest", "destination", "to", "tail", "end", "终点"});
constexpr auto kLabelNames = std::to_array<std::string_view>({"group", "community", "subject"});
// clang-format on

/// Folded, and without digits and separators: "Node_1" gives "node".
std::string letters_of(std::string_view cell) {
  std::string letters = fold_name(cell);
  std::erase_if(letters, [](char c) { return (c >= '0' && c <= '9') || c == '_' || c == '.' || c == '#'; });
  return letters;
}

bool is_name_for(std::string_view cell, NodeRole role) {
  std::string stem = letters_of(cell);
  for (const std::string_view suffix : {"id", "node"}) {  // FromNodeId
    if (stem.size() > suffix.size() && stem.ends_with(suffix)) stem.resize(stem.size() - suffix.size());
  }
  switch (role) {
    case NodeRole::node:
      return std::ranges::count(kNodeNames, stem) > 0;
    case NodeRole::source:
      return std::ranges::count(kSourceNames, stem) > 0;
    case NodeRole::target:
      return std::ranges::count(kTargetNames, stem) > 0;
    case NodeRole::label:
      return has_role(stem, Role::label) || std::ranges::count(kLabelNames, stem) > 0;
  }
  return false;
}

/// A number, a pair or a list of them, even if it is one that will be refused.
bool looks_like_feature(std::string_view cell) {
  constexpr std::array kWords{"", "true", "false", "nan", "inf"};
  return cell.find_first_of("0123456789+-.[") == 0 || std::ranges::count(kWords, fold_name(cell)) > 0;
}

/// Weighs the evidence on whether a row names the columns of the rows below it.
class HeaderTest {
 public:
  HeaderTest(std::span<const Row> rows, NodeFile kind, const IsNode& is_node)
      : row_(rows.front().cells), below_(rows.subspan(1)), kind_(kind), is_node_(is_node) {}

  bool passes(std::optional<bool> said) const {
    if (starts_like_data()) return false;
    if (is_words_above(is_number, 1)) return true;
    const auto has_digit = [](std::string_view cell) {
      return cell.find_first_of("0123456789") != std::string_view::npos;
    };
    return said.value_or(has_known_name() || is_words_above(has_digit, kRowsThatShowCodes));
  }

  bool has_known_name() const {
    const auto names = [&](NodeRole role) {
      const std::optional<size_t> column = find_node_column(row_, role);
      return column && !recurs(*column);
    };
    if (kind_ != NodeFile::edges) return names(NodeRole::node) || (row_.size() > 1 && names(NodeRole::label));
    const auto names_an_end = [](std::string_view cell) {
      return std::ranges::any_of(std::array{NodeRole::node, NodeRole::source, NodeRole::target},
                                 [&](NodeRole role) { return is_name_for(cell, role); });
    };
    return std::ranges::count_if(row_, names_an_end) >= 2 &&
           (names(NodeRole::node) || (names(NodeRole::source) && names(NodeRole::target)));
  }

 private:
  bool starts_like_data() const { return is_number(row_[0]) || (is_node_ && is_node_(row_[0])); }

  template <typename Test>
  bool all_below(size_t column, Test test) const {
    return std::ranges::all_of(
        below_, [&](const Cells& row) { return column >= row.size() || test(row[column]); }, &Row::cells);
  }

  /// Whether the rows below have values like this cell: `user1` is no name above `user2`.
  bool recurs(size_t column) const {
    const std::string letters = letters_of(row_[column]);
    const auto differs = [&](std::string_view cell) { return letters_of(cell) != letters; };
    return !all_below(column, differs) || (kind_ == NodeFile::edges && column < 2 && !all_below(1 - column, differs));
  }

  /// A lone word above ids may be an unknown node, so this takes two columns.
  bool is_words_above(bool (*is_value)(std::string_view), size_t least_rows) const {
    if (row_.size() < 2 || below_.size() < least_rows) return false;
    if (row_[0].empty()) {  // pandas leaves its index unnamed, and numbers the columns that have no name.
      return looks_like_feature(row_[1]) ? row_.size() > 2 && row_[1] == "0" && row_[2] == "1" : !recurs(1);
    }
    const auto word_above_values = [&](size_t column) {
      return !is_value(row_[column]) && all_below(column, is_value);
    };
    if (kind_ == NodeFile::features) return !looks_like_feature(row_[1]) && all_below(1, looks_like_feature);
    if (kind_ == NodeFile::edges) return word_above_values(0) && word_above_values(1);
    return !recurs(1) && (word_above_values(1) || (word_above_values(0) && !is_number(row_[1])));
  }

  const Cells& row_;
  std::span<const Row> below_;
  NodeFile kind_;
  const IsNode& is_node_;
};

/// A title is one cell of words, or a sentence that happens to hold the delimiter. It has rows of several cells below.
size_t count_title_rows(std::span<const Row> rows, const IsNode& is_node) {
  const size_t width = common_width(rows.subspan(rows.size() / 2), 1);
  const auto is_title = [&](const Cells& row) {
    if (row[0].empty() || is_number(row[0]) || (is_node && is_node(row[0]))) return false;
    const std::string_view first_word = std::string_view(row[0]).substr(0, row[0].find(' '));
    return row.size() != width || first_word == "#" || first_word == "%";
  };
  size_t count = 0;
  while (count + 1 < rows.size() && count < kMostNodeTitleRows && is_title(rows[count].cells)) ++count;
  return count;
}

}  // namespace

NodeHeading detect_node_heading(std::span<const Row> rows, NodeFile kind, std::optional<bool> said,
                                const IsNode& is_node) {
  const bool binding = said && (kind == NodeFile::labels || kind == NodeFile::ids);
  if (binding && !*said) return {};
  // A row that passes for a title may be the header, where the rows below vary in length.
  const size_t titles = count_title_rows(rows, is_node);
  for (size_t skipped = titles + 1; skipped-- > 0;) {
    const bool wide_enough = rows[skipped].cells.size() > 1 || rows.back().cells.size() == 1;
    const HeaderTest test(rows.subspan(skipped), kind, is_node);
    if (wide_enough && (skipped == titles ? test.passes(said) : test.has_known_name())) return {skipped, true};
  }
  if (binding) return {titles, true};
  // With no header, only ids that are all numbers tell a title from a ragged row.
  const bool numbered =
      std::ranges::all_of(rows.subspan(titles), [](const Row& row) { return is_number(row.cells[0]); });
  const auto may_be_sparse = [](const Cells& row) { return row.size() > 1 && looks_like_feature(row[1]); };
  const bool doubtful =
      kind == NodeFile::features && std::ranges::any_of(rows.first(titles), may_be_sparse, &Row::cells);
  return {numbered && !doubtful && kind != NodeFile::ids ? titles : 0, false};
}

std::optional<size_t> find_node_column(const Cells& header, NodeRole role) {
  const auto cell = std::ranges::find_if(header, [&](std::string_view name) { return is_name_for(name, role); });
  return cell == header.end() ? std::nullopt : std::optional<size_t>(cell - header.begin());
}

}  // namespace lockstep
