#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace lockstep {

/// A row-major tensor in memory that something else owns. The bytes may be unaligned.
struct StoredTensor {
  std::string dtype;  ///< As safetensors spells it: F32, F16, BF16, I64 and so on.
  std::vector<int64_t> shape;
  std::string_view bytes;
};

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
  void map_shards(const std::filesystem::path& index);

  std::vector<MappedFile> files_;
  StoredTensors tensors_;
  Metadata metadata_;
};

/// The files that a `*.index.json` names, relative to its folder, each once. Throws an InputError for one outside it.
std::vector<std::string> shard_names(const std::filesystem::path& index);

/// Replaces `path` atomically. The same tensors always give the same bytes.
void write_safetensors(const std::filesystem::path& path, const StoredTensors& tensors, const Metadata& metadata = {});

}  // namespace lockstep
