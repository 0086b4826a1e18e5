#include "data/table/kept_columns.h"

#include <algorithm>
#include <numeric>

#include "data/column_names.h"

namespace lockstep {

std::vector<KeptColumn> find_kept_columns(std::span<const std::string> names, const std::optional<std::string>& given,
                                          const std::string& file) {
  if (!given) return {};
  std::vector<size_t> indices(names.size());
  std::iota(indices.begin(), indices.end(), size_t{0});
  if (given != "all") indices = find_columns(names, *given, "--keep-columns", file);
  std::vector<KeptColumn> kept;
  for (const size_t index : indices) {
    std::string key = names[index].empty() ? "column_" + std::to_string(index + 1) : names[index];
    while (std::ranges::count(kept, key, &KeptColumn::key) > 0) key += '_' + std::to_string(index + 1);
    kept.push_back({.index = index, .key = std::move(key)});
  }
  return kept;
}

std::vector<std::string> keys_of(std::span<const KeptColumn> kept) {
  std::vector<std::string> keys(kept.size());
  std::ranges::transform(kept, keys.begin(), &KeptColumn::key);
  return keys;
}

}  // namespace lockstep
