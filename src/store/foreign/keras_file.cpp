#include "store/foreign/keras_file.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "store/foreign/hdf5.h"
#include "store/foreign/tensorflow/protobuf.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kObjectKey = "layer_with_weights-";
constexpr std::string_view kValueSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";

std::string first_part(std::string_view name) { return std::string(name.substr(0, name.find('/'))); }

std::string role_of(std::string_view name) {
  if (name.ends_with(kValueSuffix)) name.remove_suffix(kValueSuffix.size());
  name = name.substr(name.rfind('/') + 1);
  return std::string(name.substr(0, name.find(':')));
}

/// Sorts a layer's variables, and the layers of a model, as Keras made them: dense_9 before dense_10, and attention's
/// four in the order q, k, v, o.
auto creation_order(const std::string& name) {
  constexpr std::array kMembers = {"/q_dense/", "/k_dense/", "/v_dense/", "/i0_dense/", "/o_dense/"};
  const auto* member =
      std::ranges::find_if(kMembers, [&](const char* part) { return name.find(part) != std::string::npos; });
  const std::string layer = first_part(name);
  const std::string owner = name.substr(0, name.rfind('/' + role_of(name)));
  return std::tuple(name.starts_with(kObjectKey) ? layer.size() : 0, layer, member - kMembers.begin(), owner.size(),
                    name);
}

/// For each key of a checkpoint of objects, the name of its layer, where the checkpoint tells.
std::map<std::string, std::string> layers_by_key(TensorBundle& bundle) {
  const std::string where = bundle.index_path();
  std::map<std::string, std::string> layers;
  // TrackableObjectGraph {1: nodes {2: attributes {2: full name, 3: key}}}
  for_parts(bundle.read_string("_CHECKPOINTABLE_OBJECT_GRAPH"), 1, where, [&](std::string_view node) {
    for_parts(node, 2, where, [&](std::string_view variable) {
      layers[std::string(part_of(variable, 3, where))] = first_part(part_of(variable, 2, where));
    });
  });
  return layers;
}

bool has_role(const KerasLayer& layer, std::string_view role) {
  return std::ranges::count(layer.weights, role, &KerasWeight::role) > 0;
}

/// Under a distribution strategy, which bert4keras's pretraining always has, TensorFlow records no layer's name. This
/// gives each the name that bert4keras has for the layer in its place. Others keep their keys.
void name_by_position(std::vector<KerasLayer>& layers) {
  size_t at = 0;
  const auto is_attention = [](const KerasLayer& layer) { return layer.weights.size() == 8; };
  const bool shared = std::ranges::count_if(layers, is_attention) == 1;
  const auto name_next = [&](std::string_view role, size_t weights, const std::string& name) {
    const bool fits = at < layers.size() && layers[at].weights.size() == weights && has_role(layers[at], role);
    if (fits) layers[at++].name = name;
    return fits;
  };
  for (const char* table : {"Embedding-Token", "Embedding-Segment", "Embedding-Position"})
    name_next("embeddings", 1, table);
  name_next("gamma", 2, "Embedding-Norm");
  name_next("kernel", 2, "Embedding-Mapping");
  name_next("embeddings", 1, "Embedding-Relative-Position");
  for (int depth = 0;; ++depth) {
    const std::string block = shared ? "Transformer-" : fmt::format("Transformer-{}-", depth);
    if (!name_next("kernel", 8, block + "MultiHeadSelfAttention")) break;
    name_next("gamma", 2, block + "MultiHeadSelfAttention-Norm");
    name_next("kernel", 4, block + "FeedForward");
    name_next("gamma", 2, block + "FeedForward-Norm");
  }
  if (at + 1 < layers.size() && has_role(layers[at + 1], "gamma") && name_next("kernel", 2, "MLM-Dense")) {
    name_next("gamma", 2, "MLM-Norm");
    if (!name_next("beta", 1, "MLM-Bias")) name_next("bias", 1, "MLM-Bias");
  }
}

KerasFile read_keras_bundle(const fs::path& prefix) {
  const auto bundle = std::make_shared<TensorBundle>(prefix);
  if (!has_keras_names(*bundle)) {
    reject("{}: its variables are not named for the layers of a bert4keras model\nGive it as --model instead.",
           bundle->index_path());
  }
  std::vector<std::string> names = bundle->names();
  const auto is_object = [](const std::string& name) { return name.starts_with(kObjectKey); };
  if (std::ranges::any_of(names, is_object)) std::erase_if(names, std::not_fn(is_object));
  // Variables outside any layer are the optimizer's.
  std::erase_if(names, [](const std::string& name) {
    return name.find('/') == std::string::npos || name.starts_with("training/") || name.starts_with("Adam/");
  });
  std::ranges::sort(names, {}, creation_order);

  KerasFile file{.path = bundle->index_path(), .storage = bundle};
  for (const std::string& name : names) {
    if (file.layers.empty() || file.layers.back().name != first_part(name)) file.layers.push_back({first_part(name)});
    file.layers.back().weights.push_back({name, role_of(name), bundle->read(name)});
  }
  std::map<std::string, std::string> recorded = layers_by_key(*bundle);
  for (KerasLayer& layer : file.layers) {
    if (const std::string& name = recorded[layer.weights[0].name]; !name.empty()) layer.name = name;
  }
  if (!file.has_layer("Embedding-Token")) name_by_position(file.layers);
  return file;
}

KerasFile read_keras_hdf5(const fs::path& path) {
  const auto mapped = std::make_shared<MappedFile>(path);
  refuse_lfs_pointer(mapped->bytes(), path.string());
  if (!mapped->bytes().starts_with("\x89HDF\r\n\x1a\n")) {
    reject("{}: this is not an HDF5 file\nExpected what Keras's save_weights wrote, or the prefix of a checkpoint.",
           path.string());
  }
  KerasFile file{path.string(), read_hdf5_layers(path, mapped->bytes()), true, mapped};
  for (KerasLayer& layer : file.layers) {
    for (KerasWeight& weight : layer.weights) weight.role = role_of(weight.name);
  }
  return file;
}

}  // namespace

bool KerasFile::has_layer(std::string_view name) const {
  return std::ranges::count(layers, name, &KerasLayer::name) > 0;
}

KerasFile read_keras_file(const fs::path& path) {
  const std::optional<fs::path> prefix = checkpoint_prefix(path);
  return prefix ? read_keras_bundle(*prefix) : read_keras_hdf5(path);
}

bool has_keras_names(const TensorBundle& bundle) {
  return std::ranges::any_of(bundle.names(), [](const std::string& name) {
    return name.starts_with(kObjectKey) || name.starts_with("Embedding-Token/");
  });
}

}  // namespace lockstep
