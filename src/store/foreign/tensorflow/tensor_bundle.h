#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/foreign/tensorflow/sorted_table.h"
#include "store/safetensors/safetensors.h"

namespace lockstep {

/// A TensorFlow checkpoint: `<prefix>.index`, and the shards `<prefix>.data-00000-of-0000N`.
class TensorBundle {
 public:
  /// Reads only the index. Throws an InputError if that is missing or damaged.
  explicit TensorBundle(std::filesystem::path prefix);

  /// Of the model's variables, ascending. The optimizer's slots and counters are left out, and so are strings.
  const std::vector<std::string>& names() const { return names_; }
  /// Valid as long as this object, moved or not. Throws an InputError that names the file and the tensor, if that is
  /// missing, cut short or partitioned, or fails its checksum.
  StoredTensor read(const std::string& name);
  /// The value of a scalar string; empty if there is none. TensorFlow's checksum of strings is not verified.
  std::string_view read_string(const std::string& name);

  std::string index_path() const { return prefix_.string() + ".index"; }

 private:
  struct Entry;
  Entry entry_of(const std::string& name) const;
  std::string_view bytes_of(const Entry& entry, const std::string& name);
  std::string locate(uint64_t shard, const std::string& name) const;

  std::filesystem::path prefix_;
  SortedTable index_;
  uint64_t shard_count_ = 0;
  std::vector<std::string> names_;
  std::map<uint64_t, MappedFile> shards_;
};

/// The prefix of the checkpoint that `path` names: by that prefix, or as one of its files. Nothing if there is none.
std::optional<std::filesystem::path> checkpoint_prefix(const std::filesystem::path& path);

/// Writes row-major tensors as one shard, and then the index, each atomically.
void write_tensor_bundle(const std::filesystem::path& prefix, const StoredTensors& tensors);

}  // namespace lockstep
