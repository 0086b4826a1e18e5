#pragma once

#include <deque>
#include <string>

#include "data/graph/node_form.h"
#include "data/lookahead.h"

namespace lockstep {

/// One JSON object with a member for each node, as a table whose first column is the node.
struct JsonMap {
  Cells header;
  std::deque<Row> rows;
  std::string doubt;  ///< A warning, if its lists could be read another way.
};

/// Reads the rest of `lines`, kLongestLine bytes at the most. A member is a value, a list, or an object of those.
/// In a file of features, lists of indices become `index:1` pairs. Throws an InputError that names the file.
JsonMap read_json_map(Lookahead& lines, NodeFile kind);

}  // namespace lockstep
