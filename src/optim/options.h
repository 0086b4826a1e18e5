#pragma once

#include "options/declarations.h"

namespace lockstep {

struct OptimizerOptions {
  std::string optimizer = "adamw";
  std::optional<double> lr;  ///< The task gives the default.
  double weight_decay = 0.01;
  double clip_norm = 1;
  double adam_epsilon = 1e-8;
  bool bias_correction = true;
  std::optional<double> ema;
  std::string compress = "none";
};

struct ScheduleOptions {
  std::string lr_schedule = "linear";
  std::optional<double> warmup;
};

OptionGroups optimizer_options();

}  // namespace lockstep
