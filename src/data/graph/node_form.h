#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Detection for the files of a graph, whose rows start with a node. docs/graphs.md states the rules and the names.

namespace lockstep {

/// As a delimiter: any run of spaces and tabs.
constexpr char kWhiteSpace = ' ';

enum class NodeFile { edges, features, labels, ids };

using Cells = std::vector<std::string>;
/// Whether an id is a node of the graph. Empty while the graph is being built.
using IsNode = std::function<bool(std::string_view)>;

/// `lines` are a file's first, without blank lines and comments. Returns kNoDelimiter for a single column.
char detect_node_delimiter(std::span<const std::string_view> lines);

/// The number of cells that most of `rows` have; the earlier, in a tie.
size_t commonest_width(std::span<const Cells> rows);

/// What stands above the first row of data.
struct NodeHeading {
  size_t title_rows = 0;
  bool header = false;
};

/// `rows` are a file's first that are not empty. `said` is the user's flag. It binds in a file of labels or ids, for
/// which it was given; in edges and features it only settles a row that could be either.
NodeHeading detect_node_heading(std::span<const Cells> rows, NodeFile kind, std::optional<bool> said,
                                const IsNode& is_node);

enum class NodeRole { node, source, target, label };

/// The first cell of `header` that is a known name for `role`.
std::optional<size_t> find_node_column(const Cells& header, NodeRole role);

}  // namespace lockstep
