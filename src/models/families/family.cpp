#include "models/families/family.h"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

/// Google's names for the variables within a layer, which come before a family's own changes.
constexpr auto kGoogleVariables = std::to_array<Rename>({
    {"_embeddings.weight", "_embeddings"},
    {"LayerNorm.weight", "LayerNorm.gamma"},
    {"LayerNorm.bias", "LayerNorm.beta"},
    {"predictions.bias", "predictions.output_bias"},
    {"seq_relationship.weight", "seq_relationship.output_weights"},
    {"seq_relationship.bias", "seq_relationship.output_bias"},
    {"classifier.weight", "output_weights"},
    {"classifier.bias", "output_bias"},
    {".weight", ".kernel"},
});

constexpr auto kGoogleLayers = std::to_array<Rename>({
    {names::kEmbeddingProjection, "bert.encoder.embedding_hidden_mapping_in"},
    {"encoder.layer.", "encoder.layer_"},
});

std::string renamed(std::string name, std::span<const Rename> renames) {
  for (const auto& [ours, theirs] : renames) {
    if (const size_t at = name.find(ours); at != std::string::npos) name.replace(at, ours.size(), theirs);
  }
  return name;
}

}  // namespace

std::string Family::transformers_name(std::string ours) const {
  if (ours.starts_with(names::kEncoder)) ours.replace(0, ours.find('.'), prefix);
  return renamed(std::move(ours), in_transformers);
}

std::string Family::tensorflow_name(std::string ours) const {
  std::string theirs = renamed(std::move(ours), kGoogleVariables);
  if (in_tensorflow) theirs = renamed(std::move(theirs), *in_tensorflow);
  theirs = renamed(std::move(theirs), kGoogleLayers);
  std::ranges::replace(theirs, '.', '/');
  return theirs;
}

std::string Family::class_name(std::string bert_class) const {
  if (bert_class == "BertLMHeadModel" && name != "bert") bert_class = "BertForCausalLM";
  return renamed(std::move(bert_class), std::array{Rename{"Bert", class_stem}});
}

ConfigKey Family::config_key(std::string_view ours) const {
  const auto found = std::ranges::find(config_keys, ours, &ConfigKey::ours);
  return found != config_keys.end() ? *found : ConfigKey{ours};
}

const Family* family_named(std::string_view name) {
  const auto found = std::ranges::find(families(), name, &Family::name);
  return found == families().end() ? nullptr : &*found;
}

std::string list_families() {
  std::vector<std::string> all;
  for (const Family& family : families()) all.emplace_back(family.name);
  return list_names(all, all.size());
}

}  // namespace lockstep
