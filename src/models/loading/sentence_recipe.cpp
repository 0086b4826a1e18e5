#include "models/loading/sentence_recipe.h"

#include <map>

#include "io/files.h"
#include "io/json.h"

namespace lockstep {
namespace {

constexpr std::string_view kAdvice = "Give --pooling to embed with the encoder alone.";

std::string read_pooling(ModelSource& source, const std::string& folder) {
  const auto path = source.find(folder + "/config.json");
  if (!path) reject("{}: modules.json names {}, which has no config.json\n{}", source.name(), quote(folder), kAdvice);
  const Json config = read_json(*path);

  // Older releases of sentence-transformers have a switch for each mode, and newer ones name the mode.
  std::vector<std::string> modes;
  for (const auto& [key, value] : config.items()) {
    if (key.starts_with("pooling_mode_") && value == true) modes.push_back(key.substr(std::size("pooling_mode")));
    if (key == "pooling_mode" && value.is_string()) modes.push_back(value.get<std::string>());
  }
  const std::map<std::string, std::string> known = {{"mean", "mean"}, {"mean_tokens", "mean"},
                                                    {"cls", "cls"},   {"cls_token", "cls"},
                                                    {"max", "max"},   {"max_tokens", "max"}};
  if (modes.size() != 1 || !known.contains(modes[0])) {
    reject("{}: pooling by {} is not supported\n{}", path->string(), quote(list_names(modes)), kAdvice);
  }
  return known.at(modes[0]);
}

}  // namespace

SentenceRecipe SentenceRecipe::load(ModelSource& source) {
  SentenceRecipe recipe;
  const auto path = source.find("modules.json");
  if (!path) return recipe;
  const std::string where = path->string();
  for (const Json& module : parse_json(read_file(*path), where)) {
    const auto type = json_field<std::string>(module, "type", "", where);
    if (type.ends_with(".Pooling")) {
      recipe.pooling = read_pooling(source, json_field<std::string>(module, "path", "1_Pooling", where));
    } else if (type.ends_with(".Normalize")) {
      recipe.normalize = true;
    } else if (!type.ends_with(".Transformer")) {
      reject("{}: the module {} is not supported\n{}", where, quote(type), kAdvice);
    }
  }
  if (const auto settings = source.find("sentence_bert_config.json")) {
    const int length = json_field(read_json(*settings), "max_seq_length", 0, settings->string());
    if (length >= 5) recipe.max_length = length;
  }
  return recipe;
}

std::string SentenceRecipe::pooling_of(ModelSource& source) {
  try {
    return load(source).pooling;
  } catch (const InputError&) {
    return SentenceRecipe().pooling;
  }
}

}  // namespace lockstep
