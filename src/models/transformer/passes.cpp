#include "models/transformer/passes.h"

namespace lockstep {

Pass joined(std::span<const Pass* const> passes) {
  Pass all;
  for (const Pass* pass : passes) {
    for (const int64_t row : pass->rows) all.rows.push_back(all.packed.rows() + row);
    all.packed.append_chunk(pass->packed);
  }
  return all;
}

std::vector<Tensor> run_passes(std::span<const std::span<const Pass>> lists,
                               const std::function<Tensor(const Pass&)>& head) {
  std::vector<std::vector<Tensor>> parts(lists.size());
  std::vector<const Pass*> waiting;
  std::vector<size_t> owners;
  std::vector<int64_t> sizes;
  int64_t tokens = 0;
  const auto run = [&] {
    const Tensor rows = head(joined(waiting));
    for (size_t i = 0; const Tensor& part : waiting.size() == 1 ? std::vector{rows} : rows.split_with_sizes(sizes))
      parts[owners[i++]].push_back(part);
    waiting.clear();
    owners.clear();
    sizes.clear();
    tokens = 0;
  };
  for (size_t list = 0; list < lists.size(); ++list) {
    for (const Pass& pass : lists[list]) {
      if (pass.rows.empty()) continue;
      waiting.push_back(&pass);
      owners.push_back(list);
      sizes.push_back(std::ssize(pass.rows));
      tokens += pass.packed.rows();
      if (tokens >= Pass::kFullRows) run();
    }
  }
  if (!waiting.empty()) run();

  std::vector<Tensor> results(lists.size());
  for (size_t list = 0; list < lists.size(); ++list) {
    if (!parts[list].empty()) results[list] = parts[list].size() == 1 ? parts[list][0] : at::cat(parts[list]);
  }
  return results;
}

}  // namespace lockstep
