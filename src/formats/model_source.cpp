#include "formats/model_source.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "formats/hub/hub_source.h"
#include "formats/safetensors.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

class FolderSource final : public ModelSource {
 public:
  explicit FolderSource(fs::path folder) : folder_(std::move(folder)) {}

  std::optional<fs::path> find(const std::string& name) override {
    return has(name) ? std::optional(folder_ / name) : std::nullopt;
  }

  bool has(const std::string& name) override {
    // A broken link or an unreadable folder counts, so that reading it reports the real fault.
    std::error_code ignored;
    return fs::symlink_status(folder_ / name, ignored).type() != fs::file_type::not_found;
  }

  std::string name() const override { return folder_.string(); }

 private:
  fs::path folder_;
};

}  // namespace

std::unique_ptr<ModelSource> open_model(const std::string& model, const Log& log) {
  std::error_code ignored;
  if (fs::is_directory(model, ignored)) return std::make_unique<FolderSource>(model);
  if (fs::exists(model, ignored)) {
    reject("--model {}: this is a file, where a folder was expected\nName the folder that holds config.json.", model);
  }
  return open_hub_model(model, HubSettings::from_environment(), log);
}

fs::path find_weights(ModelSource& source) {
  const std::string single = "model.safetensors";
  if (const auto file = source.find(single)) return *file;
  if (const auto index = source.find(single + ".index.json")) {
    for (const std::string& shard : shard_names(*index)) {
      if (source.find(shard)) continue;
      source.confirm_absent(shard);
      reject("{}: it names the shard {}, which the model does not have", index->string(), quote(shard));
    }
    return *index;
  }
  source.confirm_absent(single);
  source.confirm_absent(single + ".index.json");

  static constexpr std::array<std::pair<const char*, const char*>, 6> kOtherForms{{
      {"pytorch_model.bin", "a PyTorch pickle"},
      {"pytorch_model.bin.index.json", "PyTorch pickles"},
      {"tf_model.h5", "a Keras file"},
      {"flax_model.msgpack", "a Flax file"},
      {"bert_model.ckpt.index", "a TensorFlow checkpoint"},
      {"model.onnx", "an ONNX graph"},
  }};
  for (const auto& [file, form] : kOtherForms) {
    if (!source.has(file)) continue;
    reject(
        "--model {}: its weights are {} ({}), where {} was expected\n"
        "Convert them: load the model in Transformers and call save_pretrained.",
        source.name(), form, file, single);
  }
  reject(
      "--model {}: it has no weights: expected {} or {}.index.json\n"
      "To start from random weights, add --from-scratch.",
      source.name(), single, single);
}

}  // namespace lockstep
