#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/delimited.h"
#include "io/json.h"

namespace lockstep {

/// Beyond this, an index is more likely a mistake than a feature.
constexpr int32_t kMostFeatures = 1 << 24;
/// Each is a feature, so a column with more is left unused.
constexpr size_t kMostCategories = 1000;

/// How one column becomes features.
struct FeatureColumn {
  std::string name;     ///< Empty with no header.
  size_t position = 0;  ///< In the file, from 0.
  int32_t numbers = 0;  ///< 1, or the length of the cell's list; 0 for categories.
  bool gaps = false;    ///< One more feature follows the numbers, which is 1 where they are missing.
  Cells categories;     ///< Sorted. Each is a feature of 0 or 1.

  int64_t width() const { return numbers + (gaps ? 1 : 0) + std::ssize(categories); }
};

/// What training found in a text file of features. A model keeps it, and reads later files by it.
struct FeatureSchema {
  bool sparse = false;
  std::vector<FeatureColumn> columns;  ///< If dense.
  /// If sparse, and most indices never occur: those that do, ascending. Feature i is then the index `indices[i]`.
  std::vector<int32_t> indices;
  std::string node;       ///< The name of the nodes' column, if it had one.
  Cells labels;           ///< The names of the columns that were left out as labels.
  size_t file_width = 0;  ///< The number of columns that the file had.

  /// Throws an InputError that starts with `where`, for anything that `to_json` would not have written.
  static FeatureSchema from_json(const Json& stored, const std::string& where);
  Json to_json() const;
  /// Of dense features.
  int64_t width() const;
};

}  // namespace lockstep
