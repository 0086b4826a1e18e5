#pragma once

#include <map>
#include <string>
#include <string_view>

namespace lockstep {

/// What a table in LevelDB's format holds. The index of a TensorFlow checkpoint is one.
using SortedTable = std::map<std::string, std::string>;

/// Verifies each block's checksum, and undoes Snappy. Throws an InputError that starts with `where`.
SortedTable parse_sorted_table(std::string_view file, const std::string& where);

/// The bytes of a file. `table` is not empty.
std::string encode_sorted_table(const SortedTable& table);

}  // namespace lockstep
