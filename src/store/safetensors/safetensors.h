#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/files.h"

namespace lockstep {

/// A tensor in memory that something else owns. The bytes may be unaligned.
struct StoredTensor {
  std::string dtype;  ///< As safetensors spells it: F32, F16, BF16, I64 and so on.
  std::vector<int64_t> shape;
  std::string_view bytes;        ///< From its first element to its last.
  std::vector<int64_t> strides;  ///< In elements. Empty means row-major, and only PyTorch's files have others.
};

/// The size of a row-major tensor of this type and shape. Nothing for a negative extent, or where the extents overflow,
/// even beside a zero.
std::optional<uint64_t> byte_count(const StoredTensor& tensor);

/// Throws an InputError if `file` is what Git leaves in place of a large file.
void refuse_lfs_pointer(std::string_view file, const std::string& where);

using StoredTensors = std::map<std::string, StoredTensor>;
using Metadata = std::map<std::string, std::string>;

/// A mapped safetensors file, or all the shards that a `*.index.json` names.
class Safetensors {
 public:
  /// Checks every size and offset against the file's length. Throws an InputError that names file and tensor.
  explicit Safetensors(const std::filesystem::path& path);

  /// Valid as long as this object, moved or not.
  const StoredTensors& tensors() const { return tensors_; }
  const Metadata& metadata() const { return metadata_; }

 private:
  StoredTensors map_file(const std::filesystem::path& path);

  std::vector<MappedFile> files_;
  StoredTensors tensors_;
  Metadata metadata_;
};

/// The files that a `*.index.json` names, relative to its folder, each once. Throws an InputError for one outside it.
std::vector<std::string> shard_names(const std::filesystem::path& index);

/// The tensors of all those files, each of which `read` opens. Throws an InputError for one that is not in its shard.
StoredTensors join_shards(const std::filesystem::path& index,
                          const std::function<StoredTensors(const std::filesystem::path&)>& read);

/// Replaces `path` atomically. The same tensors always give the same bytes.
void write_safetensors(const std::filesystem::path& path, const StoredTensors& tensors, const Metadata& metadata = {});

}  // namespace lockstep
