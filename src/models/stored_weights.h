#pragma once

#include "ops/tensor_file.h"

namespace lockstep {

/// The tensors of a model's files, under the names that Transformers' task classes give them today: the encoder's start
/// with "bert.", and a norm has a weight and a bias rather than a gamma and a beta.
class StoredWeights {
 public:
  /// A safetensors file, or the index of its shards.
  explicit StoredWeights(const std::filesystem::path& path);

  bool has(const std::string& name) const { return stored_.contains(name) || replaced_.contains(name); }
  /// In fp32. Throws an InputError if it is missing, of another shape, or not finite.
  Tensor read(const std::string& name, at::IntArrayRef shape) const;

  /// These change what `has` and `read` say, and not the files.
  void replace(const std::string& name, Tensor tensor) { replaced_[name] = std::move(tensor); }
  void hide(const std::string& prefix);

 private:
  std::string path_;
  Safetensors files_;
  StoredTensors stored_;
  NamedTensors replaced_;
};

}  // namespace lockstep
