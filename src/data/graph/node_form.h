#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/delimited.h"

// Detection for the files of a graph, whose rows start with a node. docs/graphs.md states the rules and the names.

namespace lockstep {

enum class NodeFile { edges, features, labels, ids };

/// Whether an id is a node of the graph. Empty while its edges are being read.
using IsNode = std::function<bool(std::string_view)>;

/// The values of flags that name columns: each is absent, a name, a number from 1, or a list of those.
using ColumnNames = std::vector<std::optional<std::string>>;

/// Empty beyond the row's end.
inline std::string_view cell_of(const Row& row, size_t column) {
  return column < row.cells.size() ? std::string_view(row.cells[column]) : "";
}

/// What stands above the first row of data.
struct NodeHeading {
  size_t title_rows = 0;
  bool header = false;
};

/// `rows` are a file's first that are not empty. `said` is the user's flag. It binds in a file of labels or ids, for
/// which it was given; in edges and features it only settles a row that could be either.
NodeHeading detect_node_heading(std::span<const Row> rows, NodeFile kind, std::optional<bool> said,
                                const IsNode& is_node);

enum class NodeRole { node, source, target, label };

bool is_name_for(std::string_view cell, NodeRole role);

/// The first cell of `header` that is a known name for `role`.
std::optional<size_t> find_node_column(const Cells& header, NodeRole role);

/// The columns of two names that go together as an edge's ends, such as `caller` and `callee`, in the file's order.
std::optional<std::pair<size_t, size_t>> find_paired_columns(const Cells& header);

/// The words of a name, in lower case, without digits or a closing "id": "FromNodeId" gives "from" and "node".
Cells words_of(std::string_view name);

/// Such as `account` or `customer_id`.
bool is_node_id_name(std::string_view name);
/// What pandas and R call their row numbers: nothing, or `Unnamed: 0`.
bool is_index_name(std::string_view name);
/// `label` or `labels`, where other known names, such as `score`, may be a feature's.
bool is_plain_label_name(std::string_view name);

/// Whether rows of `width` cells are laid out as `cora.content`: a node, numbers, and a class in words.
bool ends_in_classes(std::span<const Row> rows, size_t width);

}  // namespace lockstep
