#pragma once

#include <optional>
#include <string>

#include "data/graph/node_rows.h"

namespace lockstep {

/// The columns that held the nodes and the labels in training. They apply to a later file only where it has them.
struct NodeColumns {
  std::optional<std::string> node;
  std::optional<std::string> label;
};

/// The column of the nodes: `given` if the file has it; or the one that the header names; or else the first, unless
/// the values show that another holds the nodes. `labels` are columns that can't be it.
size_t choose_node_column(const NodeRows& rows, const std::optional<std::string>& given, std::span<const size_t> labels,
                          const IsNode& is_node, Accounting& accounting);

}  // namespace lockstep
