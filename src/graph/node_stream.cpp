#include "graph/node_stream.h"

#include <fmt/format.h>

namespace lockstep {

NodeStream::NodeStream(const std::filesystem::path& path, const NodeIds& ids, const InputOptions& options,
                       const NodeColumns& trained)
    : ids_(ids),
      rows_(
          path, NodeFile::ids, options, [&](std::string_view id) { return ids.find(id).has_value(); }, trained),
      column_(rows_.node_column(options)) {}

std::vector<NodeQuery> NodeStream::next(size_t most) {
  std::vector<NodeQuery> queries;
  while (queries.size() < most && (queries.empty() || rows_.ready()) && rows_.next()) {
    const std::string_view id = rows_.cell(column_);
    queries.push_back({std::string(id), ids_.find(id), rows_.line()});
  }
  return queries;
}

std::string NodeStream::description() const {
  return fmt::format("{}: {}; nodes in {}", rows_.file().name(), rows_.description(), rows_.column_name(column_));
}

}  // namespace lockstep
