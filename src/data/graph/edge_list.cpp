#include "data/graph/edge_list.h"

#include "base/error.h"
#include "base/log.h"
#include "data/column_names.h"

namespace lockstep {

EdgeList::EdgeList(const std::filesystem::path& path, const InputOptions& options)
    : rows_(path, NodeFile::edges, options) {
  const Cells& header = rows_.header();
  const std::optional<size_t> source = find_node_column(header, NodeRole::source);
  const std::optional<size_t> target = find_node_column(header, NodeRole::target);
  if (source && target) {
    source_ = *source;
    target_ = *target;
  } else if (header.size() > 2 && (header[0].empty() || has_role(header[0], Role::id))) {  // A column of row numbers.
    source_ = 1;
    target_ = 2;
  }
}

bool EdgeList::next() {
  if (!rows_.next()) return false;
  if (rows_.width() < 2) {
    reject("{}: found {} alone, where an edge has two nodes\nPut a space, a tab or a comma between them.",
           rows_.where(), quote(rows_.cell(0)));
  }
  rows_.expect_width(rows_.width());
  if (source().empty() || target().empty()) reject("{}: this edge lacks a node\nRepair or remove it.", rows_.where());
  return true;
}

std::string EdgeList::description() const {
  std::string text = fmt::format("{}; edges from {} to {}", rows_.description(), rows_.column_name(source_),
                                 rows_.column_name(target_));
  if (rows_.width() > 2) text += "; " + count_of(static_cast<int64_t>(rows_.width()) - 2, "other column") + " ignored";
  return text;
}

}  // namespace lockstep
