#include "models/families/family.h"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

constexpr auto kAlbertInTransformers = std::to_array<Rename>({
    {"embeddings_project", "encoder.embedding_hidden_mapping_in"},
    {"layer.0.", "albert_layer_groups.0.albert_layers.0."},
    {"attention.self.", "attention."},
    {"attention.output.", "attention."},
    {"intermediate.dense", "ffn"},
    {"output.dense", "ffn_output"},
    {"output.LayerNorm", "full_layer_layer_norm"},
    {"pooler.dense", "pooler"},
    {"cls.predictions.transform.", "predictions."},
    {"cls.predictions.", "predictions."},
    {"cls.seq_relationship", "sop_classifier.classifier"},
});

constexpr auto kAlbertInTensorFlow = std::to_array<Rename>({
    {"attention.output.LayerNorm", "LayerNorm"},
    {"output.LayerNorm", "LayerNorm_1"},
    {"attention.", "attention_1."},
    {"layer.0.intermediate", "layer.0.ffn_1.intermediate"},
    {"layer.0.output", "layer.0.ffn_1.intermediate.output"},
    {"layer.0.", "transformer.group_0.inner_group_0."},
});

constexpr auto kElectraInTransformers = std::to_array<Rename>({
    {"cls.predictions.transform.", "generator_predictions."},
    {"cls.predictions.decoder.", "generator_lm_head."},
    {"cls.predictions.", "generator_lm_head."},
});

constexpr auto kElectraInTensorFlow = std::to_array<Rename>({
    {"bert.", "electra."},
    {"dense_prediction", "dense_1"},
});

/// Google's names for the variables within a layer, which come before a family's own changes.
constexpr auto kGoogleVariables = std::to_array<Rename>({
    {"_embeddings.weight", "_embeddings"},
    {"LayerNorm.weight", "LayerNorm.gamma"},
    {"LayerNorm.bias", "LayerNorm.beta"},
    {"cls.predictions.bias", "cls.predictions.output_bias"},
    {"seq_relationship.weight", "seq_relationship.output_weights"},
    {"seq_relationship.bias", "seq_relationship.output_bias"},
    {"classifier.weight", "output_weights"},
    {"classifier.bias", "output_bias"},
    {".weight", ".kernel"},
});

constexpr auto kGoogleLayers = std::to_array<Rename>({
    {"bert.embeddings_project", "bert.encoder.embedding_hidden_mapping_in"},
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
  if (ours.starts_with("bert.")) ours.replace(0, ours.find('.'), name);
  return renamed(std::move(ours), in_transformers);
}

std::string Family::tensorflow_name(std::string ours) const {
  std::string theirs = renamed(renamed(renamed(std::move(ours), kGoogleVariables), in_tensorflow), kGoogleLayers);
  std::ranges::replace(theirs, '.', '/');
  return theirs;
}

std::string Family::class_name(std::string bert_class) const {
  if (bert_class == "BertLMHeadModel" && name != "bert") bert_class = "BertForCausalLM";
  return renamed(std::move(bert_class), std::array{Rename{"Bert", class_stem}});
}

std::span<const Family> families() {
  static constexpr auto kFamilies = std::to_array<Family>({
      {.name = "bert", .class_stem = "Bert"},
      {.name = "albert",
       .class_stem = "Albert",
       .shares_layers = true,
       .in_transformers = kAlbertInTransformers,
       .in_tensorflow = kAlbertInTensorFlow},
      {.name = "electra",
       .class_stem = "Electra",
       .has_dense_classifier = true,
       .in_transformers = kElectraInTransformers,
       .in_tensorflow = kElectraInTensorFlow},
      {.name = "roformer",
       .class_stem = "RoFormer",
       .positions = PositionScheme::rotary,
       .has_dense_classifier = true,
       .google_epsilon = 1e-7},
      {.name = "nezha", .class_stem = "Nezha", .positions = PositionScheme::relative, .google_epsilon = 1e-7},
  });
  return kFamilies;
}

const Family* family_named(std::string_view name) {
  const auto found = std::ranges::find(families(), name, &Family::name);
  return found == families().end() ? nullptr : &*found;
}

}  // namespace lockstep
