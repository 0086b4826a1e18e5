#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lockstep {

/// A column that is copied into each result.
struct KeptColumn {
  size_t index = 0;
  std::string key;  ///< Its name, made distinct; "column_3" if it has none.
};

/// Those of the columns `names` that `--keep-columns` asks for, by name or number, in its order. Throws an InputError
/// that lists the columns of `file`, for one that is not there.
std::vector<KeptColumn> find_kept_columns(std::span<const std::string> names, const std::optional<std::string>& given,
                                          const std::string& file);

std::vector<std::string> keys_of(std::span<const KeptColumn> kept);

}  // namespace lockstep
