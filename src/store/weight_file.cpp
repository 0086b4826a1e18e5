#include "store/weight_file.h"

#include <vector>

#include "store/foreign/tensorflow/tensor_bundle.h"
#include "store/foreign/torch_file.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

WeightFile read_checkpoint_weights(const fs::path& index) {
  const auto bundle = std::make_shared<TensorBundle>(fs::path(index).replace_extension());
  WeightFile file{.path = index, .from_tensorflow = true, .storage = bundle};
  for (const std::string& name : bundle->names()) file.tensors[name] = bundle->read(name);
  return file;
}

WeightFile read_torch_weights(const fs::path& path) {
  const auto files = std::make_shared<std::vector<MappedFile>>();
  const auto map = [&](const fs::path& shard) { return parse_torch_file(files->emplace_back(shard).bytes(), shard); };
  return {.path = path, .tensors = path.extension() == ".json" ? join_shards(path, map) : map(path), .storage = files};
}

}  // namespace

WeightFile read_weight_file(const fs::path& path) {
  const std::string name = path.filename();
  if (name.ends_with(".index")) return read_checkpoint_weights(path);
  if (name.ends_with(".bin") || name.ends_with(".bin.index.json")) return read_torch_weights(path);
  const auto file = std::make_shared<const Safetensors>(path);
  return {.path = path, .tensors = file->tensors(), .storage = file};
}

}  // namespace lockstep
