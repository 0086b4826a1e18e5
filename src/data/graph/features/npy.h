#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "io/files.h"

namespace lockstep {

/// A mapped NumPy array of one or two dimensions: floats, integers or booleans, in either byte order and layout.
class NpyMatrix {
 public:
  /// Whether the file starts as NumPy's do.
  static bool recognises(const std::filesystem::path& path);

  /// Checks the shape against the file's length. Throws an InputError that names the file.
  explicit NpyMatrix(const std::filesystem::path& path);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  /// Fills `values`, which has `columns()` places. Throws an InputError for a value that is not a finite float.
  void read_row(int64_t row, std::span<float> values) const;

 private:
  void parse_type(std::string_view type);
  void parse_shape(std::string_view shape);

  std::string name_;
  MappedFile file_;
  std::string_view data_;
  double (*decode_)(const char*) = nullptr;  ///< Of a little-endian item.
  size_t item_bytes_ = 0;
  bool big_endian_ = false;
  bool column_major_ = false;
  int64_t rows_ = 0;
  int64_t columns_ = 1;
};

}  // namespace lockstep
