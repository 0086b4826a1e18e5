#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "data/delimited.h"

// Detection for the files of a graph, whose rows start with a node. docs/graphs.md states the rules and the names.

namespace lockstep {

enum class NodeFile { edges, features, labels, ids };

/// Whether an id is a node of the graph. Empty while the graph is being built.
using IsNode = std::function<bool(std::string_view)>;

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

/// The first cell of `header` that is a known name for `role`.
std::optional<size_t> find_node_column(const Cells& header, NodeRole role);

}  // namespace lockstep
