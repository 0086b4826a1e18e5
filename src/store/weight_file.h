#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "store/safetensors/safetensors.h"

namespace lockstep {

/// The tensors of a model, from any of the forms that they come in, under the names that the files give them.
struct WeightFile {
  std::string path;
  StoredTensors tensors;
  bool from_tensorflow = false;
  std::shared_ptr<const void> storage;  ///< Owns the tensors' bytes.
};

/// Its name tells the form: a safetensors file, PyTorch's `.bin`, the `.index.json` of shards of either, or the
/// `.index` of a TensorFlow checkpoint. Throws an InputError that names the file and the tensor, for any damage.
WeightFile read_weight_file(const std::filesystem::path& path);

}  // namespace lockstep
