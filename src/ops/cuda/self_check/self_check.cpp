#include "ops/cuda/self_check/self_check.h"

#include "ops/cuda/self_check/trials.h"

namespace lockstep::cuda {
namespace {

struct FormCheck {
  Form form;
  std::string_view name;
  std::vector<Trial> trials;
};

/// The sizes give each lane of a warp several iterations, and leave some lanes idle in the last.
std::vector<FormCheck> form_checks() {
  const std::vector<AttentionSpan> some_queries = {{0, 2, 0, 19, 19}, {2, 0, 19, 4, 4}, {2, 1, 23, 7, 7}};
  const std::vector<AttentionSpan> causal = {{0, 19, 0, 19, 0}, {19, 1, 19, 1, 0}};
  const std::vector<AttentionSpan> prefixed = {{0, 35, 0, 35, 9}, {35, 6, 35, 6, 6}};
  return {
      // First, since cuBLAS warns if it is the first to use the GPU on autograd's thread.
      {Form::dropout, "dropout", {dropout_trial(5, 37)}},
      {Form::matmul, "the matrix products", {matmul_trial({9, 24, 16})}},
      {Form::add_norm, "dropout with residual and LayerNorm", {add_norm_trial({270, 8, 264}, 0.3F)}},
      {Form::flash_attention,
       "flash attention",
       {attention_trial({.spans = some_queries, .heads = 2, .head_width = 64, .apart = true}),
        attention_trial({.spans = causal, .heads = 2, .head_width = 64})}},
      {Form::padded_attention,
       "padded attention",
       {attention_trial({.spans = prefixed, .heads = 2, .head_width = 16, .dropout = 0.2F, .reach = 4}),
        attention_trial({.spans = prefixed, .heads = 2, .head_width = 16, .window = 3, .buckets = 7})}},
      {Form::vocabulary_loss, "the loss over a vocabulary", {vocabulary_trial({11, 16, 70})}},
      {Form::crf, "the CRF", {crf_trial({1, 34, 3}, 35)}},
      {Form::adamw, "AdamW", {adamw_trial(7, 37)}},
      {Form::norm, "the gradient's norm", {norm_trial(1001)}},
  };
}

/// Empty if there is none.
std::string fault_of(const FormCheck& check, at::Device device, at::ScalarType type) {
  try {
    const std::unique_ptr<Operations> alone = make_operations({check.form});
    // Where the user has allowed TF32, fp32 matmuls keep only 10 bits of mantissa.
    const bool tf32 = at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
                      at::Float32Precision::TF32;
    for (const Trial& trial : check.trials) {
      const double error = trial_error(trial, *alone, device, type);
      if (error > trial_tolerance(tf32 ? at::kBFloat16 : type))
        return fmt::format("differs from its reference by {:.2g}", error);
    }
    return "";
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    return fmt::format("fails ({})", message.substr(0, message.find('\n')));
  }
}

}  // namespace

std::set<Form> check_forms(at::Device device, at::ScalarType precision, const Log& log) {
  std::set<Form> sound;
  for (const FormCheck& check : form_checks()) {
    std::string fault = fault_of(check, device, at::kFloat);
    if (fault.empty() && precision != at::kFloat) fault = fault_of(check, device, precision);
    if (fault.empty()) {
      sound.insert(check.form);
    } else {
      log.warn("on GPU {}, the tuned form of {} {}\nThis run does without it, and is slower.",
               static_cast<int>(device.index()), check.name, fault);
    }
  }
  return sound;
}

}  // namespace lockstep::cuda
