#include "graph/features.h"

#include <algorithm>

namespace lockstep {

std::span<const SparseFeature> Features::sparse(Node node) const {
  const int32_t row = rows[node];
  if (row == kNoRow) return {};
  return pairs.subspan(pair_starts[row], pair_starts[row + 1] - pair_starts[row]);
}

void Features::gather(std::span<const Node> nodes, std::span<float> out) const {
  if (width == 0) return;
  for (const Node node : nodes) {
    if (is_sparse() || rows[node] == kNoRow) {
      std::fill_n(out.begin(), width, 0.0F);
      for (const auto [index, value] : sparse(node)) out[index] = value;
    } else {
      std::copy_n(values.begin() + (int64_t{rows[node]} * width), width, out.begin());
    }
    out = out.subspan(width);
  }
}

}  // namespace lockstep
