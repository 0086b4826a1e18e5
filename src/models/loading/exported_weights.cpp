#include "models/loading/exported_weights.h"

#include "ops/sinusoids.h"
#include "store/foreign/tensorflow/tensor_bundle.h"

namespace lockstep {

void write_for_transformers(const std::filesystem::path& folder, const EncoderConfig& config,
                            const NamedTensors& tensors) {
  const Family& family = *config.family;
  NamedTensors theirs;
  for (const auto& [name, tensor] : tensors) theirs[family.transformers_name(name)] = tensor;
  if (tensors.contains("classifier.dense.weight")) {
    for (const std::string part : {"weight", "bias"})
      theirs["classifier.out_proj." + part] = theirs.extract("classifier." + part).mapped();
  }
  if (family.positions == PositionScheme::rotary) {
    // Transformers keeps the constant sinusoids among the weights, with the sines before the cosines.
    const Tensor sin_cos = sinusoids(at::arange(config.positions), config.head_width());
    theirs[family.transformers_name("bert.encoder.embed_positions.weight")] =
        sin_cos.unflatten(1, {-1, 2}).transpose(1, 2).flatten(1);
  }
  write_tensors(folder / "model.safetensors", theirs);
}

void write_for_tensorflow(const std::filesystem::path& folder, const EncoderConfig& config,
                          const NamedTensors& tensors) {
  std::vector<Tensor> on_host;
  StoredTensors theirs;
  for (const auto& [ours, tensor] : tensors) {
    const std::string name = config.family->tensorflow_name(ours);
    const Tensor laid_out = name.ends_with("/kernel") ? tensor.detach().t() : tensor.detach();
    const Tensor& host = on_host.emplace_back(laid_out.to(at::kCPU, at::kFloat).contiguous());
    theirs[name] = {"F32", host.sizes().vec(), {static_cast<const char*>(host.data_ptr()), host.nbytes()}};
  }
  write_tensor_bundle(folder / "bert_model.ckpt", theirs);
  write_file(folder / "checkpoint", "model_checkpoint_path: \"bert_model.ckpt\"\n");
}

}  // namespace lockstep
