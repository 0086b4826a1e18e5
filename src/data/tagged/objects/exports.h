#pragma once

#include <string_view>
#include <vector>

#include "data/accounting.h"
#include "io/json.h"

namespace lockstep {

/// The JSON that one annotation tool writes.
struct Export {
  std::string_view name;
  bool (*matches)(const Json& row);
  /// The row's sentences, as objects with a text or tokens, and spans or tags. If `annotated`, a row that is not to be
  /// learned from gives none, and is counted in `accounting`.
  std::vector<Json> (*unwrap)(Json row, bool annotated, Accounting& accounting);
  bool omits_spans = false;  ///< A text with no entity may lack the key for them.
};

/// The first export whose structure the row has; null if there is none.
const Export* find_export(const Json& row);

/// In `Accounting::left_out`: the annotations of a task beyond the one that was taken, where they differ from it.
constexpr const char* kDisputedAnnotations = "of other annotators, who disagree with the first";

}  // namespace lockstep
