#pragma once

#include <set>

#include "models/transformer/encoder_config.h"
#include "ops/tensor_file.h"
#include "store/weight_file.h"

namespace lockstep {

/// The tensors of a model's files, under our names, which are in families/names.h. A matrix is [outputs, inputs].
class StoredWeights {
 public:
  /// A tensor as its file has it.
  struct Entry {
    std::string name;
    StoredTensor tensor;
    bool transposed = false;
  };

  /// A safetensors file that has our names.
  explicit StoredWeights(const std::filesystem::path& path);
  /// An encoder's, with the names that its family has in Transformers or in TensorFlow.
  StoredWeights(const WeightFile& file, const EncoderConfig& config);
  /// An encoder's, whose `entries` have been given our names. `file` has only their storage.
  StoredWeights(const WeightFile& file, const EncoderConfig& config, std::map<std::string, Entry> entries);

  bool has(const std::string& name) const { return replaced_.contains(name) || find(name) != nullptr; }
  /// In fp32. Throws an InputError if it is missing, of another shape, or not finite.
  Tensor read(const std::string& name, at::IntArrayRef shape) const;
  /// The first extent of a tensor that the files have.
  int64_t rows_of(const std::string& name) const;
  /// "file: tensor name", as the file spells it.
  std::string locate(const std::string& name) const;
  /// The tensors that nothing has read or hidden, as the file spells them.
  std::vector<std::string> unread() const;

  /// These change what `has` and `read` say, and not the files.
  void replace(const std::string& name, Tensor tensor) { replaced_[name] = std::move(tensor); }
  void hide(const std::string& prefix);

 private:
  const Entry* find(const std::string& name) const;
  void supply_projection(const EncoderConfig& config);

  std::string path_;
  std::string config_name_ = "config.json";
  std::shared_ptr<const void> storage_;
  const Family* family_ = nullptr;  ///< Null where the entries have our names.
  bool from_tensorflow_ = false;
  std::map<std::string, Entry> entries_;
  NamedTensors replaced_;
  std::vector<std::string> hidden_;
  mutable std::set<std::string> read_;
};

}  // namespace lockstep
