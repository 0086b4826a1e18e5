#include "optim/dense_parameters.h"

#include <fmt/format.h>

#include <cmath>

#include "cluster/leader.h"

namespace lockstep {
namespace {

constexpr std::string_view kFile = "parameters.safetensors";

/// The weight that an average with this decay has gathered after `step` steps from zero.
double gathered(double decay, int64_t step) { return 1 - std::pow(decay, step); }

}  // namespace

DenseParameters::DenseParameters(const std::vector<Parameter*>& parameters, const Settings& settings,
                                 const Compute& compute, const Group& group)
    : settings_(settings),
      compute_(compute),
      group_(group),
      rule_(update_rule(settings.optimizer)),
      gradients_(parameters, compute, group) {
  for (Parameter* parameter : parameters) {
    Member member{.parameter = parameter};
    while (member.state.size() < rule_.state.size()) member.state.push_back(compute.zeros(parameter->value.sizes()));
    if (settings.ema) member.average = parameter->value.detach().clone();
    members_.push_back(std::move(member));
  }
}

void DenseParameters::apply(const Update& update) {
  AdamStep step{.epsilon = static_cast<float>(settings_.adam_epsilon), .gradient_scale = update.gradient_scale};
  if (settings_.bias_correction) {
    step.first_correction = static_cast<float>(gathered(AdamStep::kBeta1, update.step));
    step.second_correction = static_cast<float>(gathered(AdamStep::kBeta2, update.step));
  }
  for (const Member& member : members_) {
    Parameter& parameter = *member.parameter;
    step.rate = static_cast<float>(*settings_.lr * update.rate_factor * parameter.rate_scale);
    step.decay = parameter.decays ? static_cast<float>(settings_.weight_decay) : 0;
    rule_.apply(*compute_.operations, parameter, member.state, step);
    if (settings_.ema) {
      // The same as an average that starts at zero and is divided by its gathered weight.
      member.average.lerp_(parameter.value.detach(), (1 - *settings_.ema) / gathered(*settings_.ema, update.step));
    }
  }
}

void DenseParameters::swap_averages() {
  if (!settings_.ema) return;
  for (Member& member : members_) {
    const Tensor value = member.parameter->value.detach();
    const Tensor average = std::exchange(member.average, value.clone());
    value.copy_(average);
    member.parameter->refresh_rounded();
  }
}

NamedTensors DenseParameters::named_tensors() const {
  NamedTensors tensors;
  for (const Member& member : members_) {
    const std::vector<std::string>& names = member.parameter->names;
    add_slices(tensors, names, member.parameter->value);
    for (size_t i = 0; i < member.state.size(); ++i) {
      add_slices(tensors, names, member.state[i], fmt::format("/{}", rule_.state[i]));
    }
    if (member.average.defined()) add_slices(tensors, names, member.average, "/average");
  }
  return tensors;
}

void DenseParameters::save(const std::filesystem::path& folder) const {
  on_leader(group_, [&] { write_tensors(folder / kFile, named_tensors()); });
}

void DenseParameters::load(const std::filesystem::path& folder) {
  group_.together([&] { read_tensors(folder / kFile, named_tensors()); });
  for (const Member& member : members_) member.parameter->refresh_rounded();
}

}  // namespace lockstep
