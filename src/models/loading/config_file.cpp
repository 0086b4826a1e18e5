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
    if (!classes.empty() && classes[0].starts_with(family.class_stem)) guess = family.name;
  }
  return json_field(config.file, "model_type", guess, config.where);
}

void check_architecture(const ConfigFile& config, const std::string& model) {
  const std::string found = model_type_of(config);
  if (family_named(found) != nullptr) return;
  const std::vector<std::string> classes = classes_of(config);
  reject("{}: the architecture {}{} is not supported\nLockstep reads these values of model_type: {}.", model,
         quote(found), classes.empty() || classes[0] == found ? "" : " (" + classes[0] + ")", list_families());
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
  const std::string type = model_type_of(*this);
  // RoFormerV2's port to PyTorch keeps RoFormer's type.
  if (type == "roformer" && json_field(file, "norm_type", Json(), where) == "rms_norm")
    return family_named("roformer_v2");
  if (type != "bert") return family_named(type);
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

void ConfigFile::require(const std::string& key, const Json& supported) const {
  const Json value = json_field(file, key, supported, where);
  if (value == supported) return;
  reject("{}: {} is {}, which is not supported\nLockstep reads this architecture only with {}.", where, key,
         value.is_string()      ? quote(value.get<std::string>())
         : value.is_primitive() ? value.dump()
                                : quote(json_line(value)),
         supported.dump());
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
