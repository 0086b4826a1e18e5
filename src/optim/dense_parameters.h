#pragma once

#include <vector>

#include "ops/tensor_file.h"
#include "optim/gradient_buffer.h"
#include "optim/parameter_set.h"
#include "optim/update_rule.h"
#include "options/settings.h"

namespace lockstep {

/// Parameters that every worker holds whole, and updates alike.
class DenseParameters : public ParameterSet {
 public:
  /// `parameters` come in the order of the forward pass, and outlive this. Reads the optimizer's options; `lr` is set.
  DenseParameters(const std::vector<Parameter*>& parameters, const Settings& settings, const Compute& compute,
                  const Group& group);

  void expect_last_backward() override { gradients_.expect_last_backward(); }
  Tensor reduce_gradients() override { return gradients_.reduce(); }
  void apply(const Update& update) override;
  void swap_averages() override;
  void save(const std::filesystem::path& folder) const override;
  void load(const std::filesystem::path& folder) override;

 private:
  struct Member {
    Parameter* parameter;
    std::vector<Tensor> state;
    Tensor average;  ///< Under `--ema`.
  };

  NamedTensors named_tensors() const;

  Settings settings_;
  Compute compute_;
  Group group_;
  const UpdateRule& rule_;
  std::vector<Member> members_;
  GradientBuffer gradients_;
};

}  // namespace lockstep
