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
    const bool has_table = holds(checkpoint, family, "bert.embeddings.position_embeddings.weight");
    if (holds(checkpoint, family, "bert.encoder.layer.0.attention.self.query.weight") &&
        has_table == (family.positions == PositionScheme::learned)) {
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
  if (stated != nullptr && stated->name != *flag)
    reject("--family {}: {} says that the model is {}\nLeave --family out.", *flag, config.where, stated->name);
  return family_named(*flag);
}

const Family& family_of_keras(const KerasModel& keras, ModelSource& source, const Family* given) {
  const Family* shown = keras.family();
  const bool plain = given != nullptr && given->positions == PositionScheme::learned && !given->shares_layers;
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
  if (!holds(TensorBundle(*prefix), families().front(), "cls.predictions.bias")) return std::nullopt;
  return ModelCard{.task = "mlm"};
}

}  // namespace lockstep
