#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/graph/node_rows.h"
#include "graph/node_ids.h"

namespace lockstep {

/// One row that asks for a prediction.
struct NodeQuery {
  std::string id;
  std::optional<Node> node;  ///< Nothing for an id that the graph lacks.
  int64_t line = 0;
};

/// The nodes in a file ("-": standard input), one for each row, in bounded memory. Other columns are ignored.
class NodeStream {
 public:
  /// The Graph behind `ids` must outlive this. Throws an InputError for a file with no rows.
  NodeStream(const std::filesystem::path& path, const NodeIds& ids, const InputOptions& options,
             const NodeColumns& trained = {});

  /// The next rows, `most` at the most. Returns fewer rather than wait on a pipe, and none only at the end.
  std::vector<NodeQuery> next(size_t most);
  /// One line for the user: the file's form and the column chosen.
  std::string description() const;

 private:
  NodeIds ids_;
  NodeRows rows_;
  size_t column_;
};

}  // namespace lockstep
