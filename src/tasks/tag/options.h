#pragma once

#include "options/declarations.h"

namespace lockstep {

struct TagOptions {
  std::optional<std::string> head;
  std::optional<double> crf_lr_multiplier;
  double negative_rate = 1;

  double crf_rate_scale() const { return crf_lr_multiplier.value_or(100); }
};

OptionGroups tag_options();

}  // namespace lockstep
