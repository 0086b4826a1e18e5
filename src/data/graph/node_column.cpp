#include "data/graph/node_column.h"

#include <algorithm>
#include <set>

#include "data/cells.h"
#include "data/column_names.h"

namespace lockstep {
namespace {

/// In fewer rows, a column of ages can pass for one of nodes.
constexpr size_t kRowsThatShowNodes = 10;

double share_of_nodes(const NodeRows& rows, size_t column, const IsNode& is_node) {
  const auto known =
      std::ranges::count_if(rows.sample(), [&](const Row& row) { return is_node(cell_of(row, column)); });
  return static_cast<double>(known) / static_cast<double>(rows.sample().size());
}

/// Whether a column has nodes of the graph, one a row. A table of features may have others too.
bool holds_nodes(const NodeRows& rows, size_t column, const IsNode& is_node) {
  std::set<std::string_view> distinct;
  for (const Row& row : rows.sample()) distinct.insert(cell_of(row, column));
  const bool telling = is_node_id_name(rows.header()[column]) || rows.sample().size() >= kRowsThatShowNodes ||
                       std::ranges::none_of(distinct, is_number);
  const bool once_each = is_node_id_name(rows.header()[column]) || distinct.size() * 20 >= rows.sample().size() * 19;
  return telling && once_each && share_of_nodes(rows, column, is_node) > 0.5;
}

}  // namespace

size_t choose_node_column(const NodeRows& rows, const std::optional<std::string>& given, std::span<const size_t> labels,
                          const IsNode& is_node, Accounting& accounting) {
  if (const std::optional<size_t> column = rows.find_column(given)) return *column;
  const Cells& header = rows.header();
  if (header.empty()) return 0;
  for (size_t at = 0; at < header.size(); ++at) {
    if (fold_name(header[at]) == "node" || fold_name(header[at]) == "node_id") return at;
  }
  // A vaguer name, such as `id` or `name`, counts only where the first column can't be the node's.
  const auto is_label = [&](size_t column) { return std::ranges::count(labels, column) > 0; };
  const bool index_first = is_index_name(header[0]);
  const bool displaced = rows.is_json() || header[0].empty() || is_label(0) || is_name_for(header[0], NodeRole::label);
  const std::optional<size_t> named = displaced ? find_node_column(header, NodeRole::node) : std::nullopt;
  const size_t usual = named.value_or(is_label(0) && header.size() > 1 ? 1 : 0);
  if (!is_node || rows.sample().empty()) return usual;

  const bool usual_fits = share_of_nodes(rows, usual, is_node) > 0;
  if (usual_fits && (named || !index_first)) return usual;
  for (size_t at = 0; at < header.size(); ++at) {
    // pandas numbers the columns of a bare matrix, and none of those is an id.
    if (at == usual || is_label(at) || is_number(header[at]) || !holds_nodes(rows, at, is_node)) continue;
    if (!usual_fits || !is_node_id_name(header[at])) {
      accounting.warn("the nodes are taken from {}, by its values, and not from {}\nChoose with --node-column.",
                      rows.column_name(at), rows.column_name(usual));
    }
    return at;
  }
  return usual;
}

}  // namespace lockstep
