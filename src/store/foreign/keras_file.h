#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "store/foreign/tensorflow/tensor_bundle.h"

namespace lockstep {

struct KerasWeight {
  std::string name;  ///< As the file has it.
  std::string role;  ///< The variable's own name: kernel, bias, gamma, beta, embeddings and the like.
  StoredTensor tensor;
};

struct KerasLayer {
  std::string name;
  std::vector<KerasWeight> weights;  ///< Those of one role are in the order that Keras made them.
};

/// What Keras's `save_weights` wrote for a bert4keras model.
struct KerasFile {
  std::string path;
  std::vector<KerasLayer> layers;  ///< From input to output.
  /// Whether layers without weights are listed too, as they are in HDF5.
  bool lists_every_layer = false;
  std::shared_ptr<const void> storage;  ///< Owns the tensors' bytes.

  bool has_layer(std::string_view name) const;
};

/// `path` is an HDF5 file, or the prefix of a checkpoint from tf.keras. Throws an InputError if it is neither.
KerasFile read_keras_file(const std::filesystem::path& path);

/// Whether the variables are named for Keras's layers or objects, rather than as Google's BERT names them.
bool has_keras_names(const TensorBundle& bundle);

}  // namespace lockstep
