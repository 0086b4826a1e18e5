#include "store/model_source.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "store/foreign/tensorflow/tensor_bundle.h"
#include "store/hub/hub_source.h"
#include "store/safetensors/safetensors.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr std::array kWeightFiles = {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                     "pytorch_model.bin.index.json"};

class FolderSource final : public ModelSource {
 public:
  /// `prefix` is the checkpoint that the user named, if they did.
  explicit FolderSource(fs::path folder, std::optional<fs::path> prefix = std::nullopt)
      : folder_(std::move(folder)), prefix_(std::move(prefix)) {}

  std::optional<fs::path> find(const std::string& name) override {
    if (holds(name)) return folder_ / name;
    // Released checkpoints have such names as albert_config_small_google.json and vocab_chinese.txt.
    std::vector<std::string> others;
    if (name == "bert_config.json") others = names_like("bert_config", ".json");
    if (name == "vocab.txt" && !holds("tokenizer.json")) others = names_like("vocab", ".txt");
    std::erase(others, "sentence_bert_config.json");
    if (others.size() > 1)
      reject("{}: it has {}, and no {}\nCopy the right one to that name.", folder_.string(), list_names(others), name);
    return others.empty() ? std::nullopt : std::optional(folder_ / others[0]);
  }

  bool has(const std::string& name) override { return find(name).has_value(); }

  std::string name() const override { return prefix_.value_or(folder_).string(); }

  std::optional<fs::path> checkpoint() override {
    if (prefix_ || std::ranges::any_of(kWeightFiles, [&](const char* file) { return holds(file); })) return prefix_;
    if (holds("bert_model.ckpt.index")) return folder_ / "bert_model.ckpt";
    std::vector<std::string> prefixes;
    for (const std::string& index : names_like("", ".index")) prefixes.push_back((folder_ / index).replace_extension());
    if (prefixes.size() > 1) {
      reject("--model {}: it has several TensorFlow checkpoints\nGive --model one of them: {}.", name(),
             list_names(prefixes, 4));
    }
    return prefixes.empty() ? std::nullopt : std::optional<fs::path>(prefixes[0]);
  }

 private:
  bool holds(const std::string& name) const {
    // A broken link or an unreadable folder counts, so that reading it reports the real fault.
    std::error_code ignored;
    return fs::symlink_status(folder_ / name, ignored).type() != fs::file_type::not_found;
  }

  /// Ascending, and without the hidden twins that macOS leaves in an archive.
  std::vector<std::string> names_like(std::string_view part, std::string_view end) const {
    std::vector<std::string> names;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
      std::string name = entry.path().filename();
      if (name[0] != '.' && name.find(part) != std::string::npos && name.ends_with(end))
        names.push_back(std::move(name));
    }
    std::ranges::sort(names);
    return names;
  }

  fs::path folder_;
  std::optional<fs::path> prefix_;
};

void fetch_shards(ModelSource& source, const fs::path& index) {
  for (const std::string& shard : shard_names(index)) {
    if (source.find(shard)) continue;
    source.confirm_absent(shard);
    reject("{}: it names the shard {}, which the model does not have", index.string(), quote(shard));
  }
}

}  // namespace

std::unique_ptr<ModelSource> open_model(const std::string& model, const Log& log,
                                        const std::optional<std::string>& revision) {
  std::error_code ignored;
  if (revision && (fs::exists(model, ignored) || checkpoint_prefix(model))) {
    reject(
        "--revision {}: only a model on the hub has revisions, and {} is on this machine\nLeave it out of the flags "
        "and any --config.",
        *revision, model);
  }
  if (fs::is_directory(model, ignored)) return std::make_unique<FolderSource>(model);
  if (const std::optional<fs::path> prefix = checkpoint_prefix(model))
    return std::make_unique<FolderSource>(prefix->has_parent_path() ? prefix->parent_path() : ".", prefix);
  if (fs::exists(model, ignored)) {
    reject(
        "--model {}: this is a file, where a folder was expected\nName the folder that holds config.json. Keras's "
        "weights are given beside it, as --keras-weights.",
        model);
  }
  return open_hub_model(model, revision, HubSettings::from_environment(), log);
}

fs::path find_weights(ModelSource& source) {
  if (const std::optional<fs::path> prefix = source.checkpoint()) return prefix->string() + ".index";
  for (const char* name : kWeightFiles) {
    const std::optional<fs::path> file = source.find(name);
    if (!file) continue;
    if (file->extension() == ".json") fetch_shards(source, *file);
    return *file;
  }
  for (const char* name : kWeightFiles) source.confirm_absent(name);

  static constexpr auto kOtherForms = std::to_array<std::pair<const char*, const char*>>({
      {"tf_model.h5", "Transformers' TensorFlow form"},
      {"flax_model.msgpack", "a Flax file"},
      {"model.onnx", "an ONNX graph"},
  });
  for (const auto& [file, form] : kOtherForms) {
    if (!source.has(file)) continue;
    reject(
        "--model {}: its weights are {} ({}), where model.safetensors was expected\n"
        "Convert them: load the model in Transformers and call save_pretrained.",
        source.name(), form, file);
  }
  reject(
      "--model {}: it has no weights: expected model.safetensors, pytorch_model.bin, or in a folder "
      "bert_model.ckpt.index\nTo start from random weights, add --from-scratch.",
      source.name());
}

}  // namespace lockstep
