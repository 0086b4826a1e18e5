#include "models/loading/detection.h"

#include <algorithm>

namespace lockstep {
namespace {

bool holds(const TensorBundle& checkpoint, const Family& family, const std::string& name) {
  return std::ranges::binary_search(checkpoint.names(), family.tensorflow_name(name));
}

/// The families whose names a checkpoint has. None for one that is damaged, whose first missing tensor will tell more.
std::vector<const Family*> families_in(const TensorBundle& checkpoint) {
  std::vector<const Family*> fitting;
  for (const Family& family : families()) {
    const auto has = [&](const std::string& name) { return holds(checkpoint, family, name); };
    const std::string query = names::in_layer(0, names::kQuery);
    if (family.in_tensorflow && has(names::weight(query)) && has(names::bias(query)) == family.block.attention_bias &&
        has(names::weight(names::kPositionEmbeddings)) == family.block.position_table) {
      fitting.push_back(&family);
    }
  }
  return fitting;
}

std::vector<const Family*> families_in_checkpoint(ModelSource& source) {
  const std::optional<std::filesystem::path> prefix = source.checkpoint();
  return prefix ? families_in(TensorBundle(*prefix)) : std::vector<const Family*>();
}

const Family* given_family(const ConfigFile& config, const std::optional<std::string>& flag) {
  const Family* stated = config.stated_family();
  if (!flag) return stated;
  const Family* named = family_named(*flag);
  if (named == nullptr)
    reject("--family {}: there is no such family\nThe families are: {}.", quote(*flag), list_families());
  if (stated != nullptr && stated->name != *flag)
    reject("--family {}: {} says that the model is {}\nLeave --family out.", *flag, config.where, stated->name);
  if (stated == nullptr && !named->in_tensorflow)
    reject(
        "--family {0}: {1} does not have that model_type\nLeave --family out, or give a config that was made for {0}.",
        *flag, config.where);
  return named;
}

const Family& family_of_keras(const KerasModel& keras, ModelSource& source, const Family* given) {
  const Family* shown = keras.family();
  const bool plain =
      given != nullptr && given->in_tensorflow && given->block.position_table && !given->block.shares_layers;
  if (given != nullptr && (shown != nullptr ? shown != given : !plain)) {
    reject("{}: its layers are those of {}, and the config or --family says {}\nCheck that they belong to one model.",
           keras.path(), shown != nullptr ? shown->name : "bert or electra", given->name);
  }
  if (given != nullptr || shown != nullptr) return given != nullptr ? *given : *shown;
  const Family* electra = family_named("electra");
  const bool is_electra =
      keras.projects_embeddings() || std::ranges::count(families_in_checkpoint(source), electra) > 0;
  return is_electra ? *electra : families().front();
}

}  // namespace

const Family& detect_family(ModelSource& source, const ConfigFile& config, const std::optional<KerasModel>& keras,
                            const std::optional<std::string>& flag) {
  const Family* given = given_family(config, flag);
  if (keras) return family_of_keras(*keras, source, given);
  if (given != nullptr) return *given;
  const std::vector<const Family*> fitting = families_in_checkpoint(source);
  if (fitting.size() > 1) {
    reject(
        "--model {0}: it has no position table, and its files could be those of {1} or of {2}\n"
        "Give --family {1} or --family {2}: the `model` that bert4keras was told to build.",
        source.name(), fitting[0]->name, fitting[1]->name);
  }
  return fitting.empty() ? families().front() : *fitting[0];
}

std::optional<ModelCard> card_of(ModelSource& source, const ModelOptions& options, const KerasHead& head) {
  if (const std::optional<KerasModel> keras = KerasModel::open(source, options, head)) return keras->card();
  if (std::optional<ModelCard> card = ModelCard::load(source)) return card;
  const std::optional<std::filesystem::path> prefix = source.checkpoint();
  if (!prefix || ConfigFile::load(source).file.contains("architectures")) return std::nullopt;
  const TensorBundle checkpoint(*prefix);
  const std::vector<const Family*> fitting = families_in(checkpoint);
  const bool needs_no_weights = fitting.size() == 1 && !fitting[0]->language_head.transform;
  if (!needs_no_weights && !holds(checkpoint, families().front(), names::bias(names::kLanguageHead)))
    return std::nullopt;
  return ModelCard{.task = "mlm"};
}

}  // namespace lockstep
