#include "models/loading/config_file.h"

#include <algorithm>
#include <map>

namespace lockstep {
namespace {

std::vector<std::string> classes_of(const ConfigFile& config) {
  return json_field(config.file, "architectures", std::vector<std::string>(), config.where);
}

/// Configs from before Transformers had several families name no type, and Google's no class either.
std::string model_type_of(const ConfigFile& config) {
  const std::vector<std::string> classes = classes_of(config);
  std::string guess = classes.empty() ? "bert" : classes[0];
  for (const Family& family : families()) {
    if (guess.starts_with(family.class_stem)) guess = family.name;
  }
  return json_field(config.file, "model_type", guess, config.where);
}

/// What the config asks for that no family here has; empty if there is nothing.
std::string unsupported_variation(const ConfigFile& config) {
  const auto& [file, where] = config;
  if (const auto scheme = json_field<std::string>(file, "position_embedding_type", "absolute", where);
      scheme != "absolute") {
    return fmt::format(" with {} positions", scheme);
  }
  if (json_field(file, "add_cross_attention", false, where)) return " with cross-attention";
  if (json_field(file, "rotary_value", false, where)) return " with rotated values";
  if (json_field(file, "num_hidden_groups", 1, where) != 1 || json_field(file, "inner_group_num", 1, where) != 1)
    return " with several groups of layers";
  return "";
}

void check_architecture(const ConfigFile& config, const std::string& model) {
  std::string found = model_type_of(config);
  if (family_named(found) != nullptr) found += unsupported_variation(config);
  if (family_named(found) != nullptr) return;
  const std::vector<std::string> classes = classes_of(config);
  reject(
      "{}: the architecture {}{} is not supported\nLockstep reads BERT, ALBERT, ELECTRA, RoFormer and NEZHA, such as "
      "google-bert/bert-base-uncased or sentence-transformers/all-MiniLM-L6-v2.",
      model, quote(found), classes.empty() || classes[0] == found ? "" : " (" + classes[0] + ")");
}

}  // namespace

ConfigFile ConfigFile::load(ModelSource& source) {
  auto path = source.find("config.json");
  if (!path) path = source.find("bert_config.json");
  if (!path) reject("{}: there is no config.json or bert_config.json, so this is not a model's folder", source.name());
  ConfigFile config{read_json(*path), path->string()};
  check_architecture(config, source.name());
  return config;
}

const Family* ConfigFile::stated_family() const {
  if (const std::string type = model_type_of(*this); type != "bert") return family_named(type);
  if (json_field(file, "use_relative_position", false, where)) return family_named("nezha");
  return file.contains("num_hidden_groups") && !file.contains("model_type") ? family_named("albert") : nullptr;
}

bool ConfigFile::is_of_class(const std::string& architecture) const {
  const std::vector<std::string> classes = classes_of(*this);
  return std::ranges::any_of(families(), [&](const Family& family) {
    return std::ranges::count(classes, family.class_name(architecture)) > 0;
  });
}

std::vector<std::string> ConfigFile::label_names() const {
  const auto named = json_field(file, "id2label", std::map<std::string, Json>(), where);
  const int64_t count = named.empty() ? json_field<int64_t>(file, "num_labels", 2, where) : std::ssize(named);
  if (count < 1 || count > 1 << 24) reject("{}: num_labels is {}", where, count);
  std::vector<std::string> names;
  for (int64_t id = 0; id < count; ++id) {
    const auto found = named.find(std::to_string(id));
    if (!named.empty() && found == named.end()) reject("{}: id2label has no label {}", where, id);
    const Json name = named.empty() ? Json(fmt::format("LABEL_{}", id)) : found->second;
    names.push_back(name.is_string() ? name.get<std::string>() : json_line(name));
  }
  return names;
}

void ConfigFile::describe_head(const std::string& architecture, const std::vector<std::string>& labels) {
  for (const char* stale :
       {"_num_labels", "num_labels", "id2label", "label2id", "problem_type", "finetuning_task", "is_decoder"}) {
    file.erase(stale);
  }
  file["architectures"] = Json::array({architecture});
  if (labels.empty()) return;
  Json::object_t names;
  Json::object_t ids;
  for (size_t id = 0; id < labels.size(); ++id) {
    names.emplace_back(std::to_string(id), labels[id]);
    ids.emplace_back(labels[id], id);  // The labels differ, and a search for each would be quadratic.
  }
  file["id2label"] = std::move(names);
  file["label2id"] = std::move(ids);
}

}  // namespace lockstep
