#include "commands/agreement.h"

#include "base/version.h"
#include "io/files.h"
#include "store/foreign/tensorflow/tensor_bundle.h"
#include "store/model_source.h"
#include "train/facts.h"

namespace lockstep {
namespace {

using FactList = std::vector<std::pair<std::string, std::string>>;

/// Of a model in shards, only the index. TensorFlow's holds a checksum of each tensor.
std::optional<std::filesystem::path> file_of_weights(ModelSource& model, const ModelOptions& options) {
  if (options.keras_weights) {
    const auto prefix = checkpoint_prefix(*options.keras_weights);
    return prefix ? prefix->string() + ".index" : *options.keras_weights;
  }
  if (const auto prefix = model.checkpoint()) return prefix->string() + ".index";
  for (const char* name :
       {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (auto path = model.find(name)) return path;
  }
  return std::nullopt;
}

}  // namespace

void confirm_same_request(const Invocation& invocation, const Group& group) {
  if (group.size() == 1) return;
  group.confirm_same({{"Lockstep's version", kVersion}, {"the command", invocation.command.spelled()}});
  Facts options;
  group.together([&] { options = invocation.resolve().show_all(kShared); });
  group.confirm_same({options.begin(), options.end()});
}

void confirm_same_model(const ModelOptions& options, ModelPart part, const Group& group, const Log& log) {
  const std::vector<std::string> hosts = group.hosts();
  if (std::ranges::count(hosts, hosts[0]) == group.size()) return;
  FactList facts;
  group.together([&] {
    if (!options.model) return;
    const std::unique_ptr<ModelSource> model = open_model(*options.model, log, options.revision);
    for (const std::string name :
         {"config.json", "bert_config.json", "lockstep.json", "vocab.txt", "tokenizer.json", "tokenizer_config.json"}) {
      if (const auto path = model->find(name))
        facts.emplace_back("the model's " + name, "digest " + checksum_of(*path));
    }
    if (const auto path = part == ModelPart::all ? file_of_weights(*model, options) : std::nullopt)
      facts.emplace_back("the model's weights", "digest " + checksum_of(*path));
  });
  group.confirm_same(facts);
}

void confirm_same_files(const std::string& flag, const std::vector<std::string>& files, const Group& group) {
  FactList facts;
  group.together([&] {
    for (const std::string& file : files) facts.emplace_back(flag, "digest " + checksum_of(file));
  });
  group.confirm_same(facts);
}

}  // namespace lockstep
