#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "ops/tensor_file.h"
#include "optim/table/lookup.h"

namespace lockstep {

/// The name of the tensor that holds a shard's rows. A checkpoint's shards hold optimizer state beside it.
constexpr const char* kTableTensor = "rows";

/// Writes each holder's `shard`, tensors with a row for each of its own, as a safetensors file that is named for its
/// range of rows, and then `table.json`, which lists the files. Every process calls this together.
/// Returns the shard that this process wrote, if any.
std::vector<std::filesystem::path> save_table(const std::filesystem::path& folder, const TableLayout& layout,
                                              const NamedTensors& shard, const Group& group);

/// What `save_table` wrote, from any number of processes. The files are mapped, so the table may outsize the memory.
class StoredTable {
 public:
  /// Throws an InputError that names the file, if one is missing or damaged, or the table has another size.
  StoredTable(const std::filesystem::path& folder, int64_t rows, int64_t width);

  /// Fills `into` from the tensors called `name`, from `first_row` on. The files' pages do not stay in this process.
  void copy_range(const std::string& name, int64_t first_row, const Tensor& into) const;

  /// A lookup in which each holder serves its rows straight from the files.
  static TableLookup open_lookup(const std::filesystem::path& folder, const TableLayout& layout, const Group& group);

 private:
  struct Shard {
    std::filesystem::path path;
    int64_t first = 0;
    int64_t end = 0;
    Safetensors file;
    std::string_view rows;

    /// The bytes of a tensor with `width` numbers for each of the shard's rows.
    std::string_view bytes(const std::string& name, int64_t width) const;
  };

  const Shard& shard_with(int64_t row) const;

  std::vector<Shard> shards_;  ///< In order, with no gap.
};

}  // namespace lockstep
