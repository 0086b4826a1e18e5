#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/log.h"

namespace lockstep {

/// The files of a model: a folder, or a repository on the Hugging Face hub. Several processes may use one at once.
class ModelSource {
 public:
  virtual ~ModelSource() = default;

  /// The local path of one of the model's files, such as "1_Pooling/config.json", downloaded first if need be.
  /// Nothing if the model has no such file.
  virtual std::optional<std::filesystem::path> find(const std::string& name) = 0;
  /// Whether the model has a file, without downloading it.
  virtual bool has(const std::string& name) = 0;
  /// As the user gave it.
  virtual std::string name() const = 0;
  /// The commit that a hub model is held at.
  virtual std::optional<std::string> commit() const { return std::nullopt; }
  /// Call this before refusing a model that lacks a file. Throws an Error if the file may well exist, on a hub that
  /// is out of reach.
  virtual void confirm_absent(const std::string& /*name*/) {}
  /// The prefix of the TensorFlow checkpoint that holds the weights, if one does. Only a folder's is read.
  virtual std::optional<std::filesystem::path> checkpoint() { return std::nullopt; }
};

/// `model` is a folder, or the prefix of a TensorFlow checkpoint in one, if that exists; else a hub name. Throws an
/// InputError if it can be none of these. `revision` is a branch, a tag or a commit, which only a hub model has.
std::unique_ptr<ModelSource> open_model(const std::string& model, const Log& log,
                                        const std::optional<std::string>& revision = std::nullopt);

/// The file to give `read_weight_file`, with any shards of it made local: safetensors, else PyTorch's pickle, else a
/// TensorFlow checkpoint. Throws an InputError, which names the form that the model has instead, if there is none.
std::filesystem::path find_weights(ModelSource& source);

}  // namespace lockstep
