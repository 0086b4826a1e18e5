#include "models/stored_weights.h"

#include <cmath>

#include "base/error.h"

namespace lockstep {
namespace {

std::string current_name(std::string name) {
  if (name.starts_with("embeddings.") || name.starts_with("encoder.") || name.starts_with("pooler."))
    name.insert(0, "bert.");
  const size_t last = name.rfind('.') + 1;
  if (name.ends_with(".gamma")) name.replace(last, std::string::npos, "weight");
  if (name.ends_with(".beta")) name.replace(last, std::string::npos, "bias");
  return name;
}

}  // namespace

StoredWeights::StoredWeights(const std::filesystem::path& path) : path_(path.string()), files_(path) {
  for (const auto& [name, tensor] : files_.tensors()) {
    if (!stored_.emplace(current_name(name), tensor).second) {
      reject("{}: tensor {} is stored twice, under two spellings", path_, current_name(name));
    }
  }
}

Tensor StoredWeights::read(const std::string& name, at::IntArrayRef shape) const {
  if (replaced_.contains(name)) return replaced_.at(name);
  const std::string where = fmt::format("{}: tensor {}", path_, name);
  const auto stored = stored_.find(name);
  if (stored == stored_.end()) reject("{} is missing\nCheck that config.json belongs with these weights.", where);
  if (shape != stored->second.shape) {
    reject("{} has shape {}, where config.json calls for {}\nCheck that config.json belongs with these weights.", where,
           show_shape(stored->second.shape), show_shape(shape));
  }
  Tensor tensor = read_floats(stored->second, where);
  if (!std::isfinite(tensor.sum().item<float>())) reject("{} holds values that are not finite", where);
  return tensor;
}

void StoredWeights::hide(const std::string& prefix) {
  const auto matches = [&](const auto& entry) { return entry.first.starts_with(prefix); };
  std::erase_if(stored_, matches);
  std::erase_if(replaced_, matches);
}

}  // namespace lockstep
