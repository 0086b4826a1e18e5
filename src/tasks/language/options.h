#pragma once

#include "options/declarations.h"

namespace lockstep {

struct GenerationOptions {
  std::optional<int64_t> max_target_length;
  int64_t beams = 1;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> temperature;
};

struct MaskingOptions {
  double mask_rate = 0.15;
  bool whole_word = false;
  std::optional<std::string> word_list;

  bool by_word() const { return whole_word || word_list; }
};

struct LmOptions {
  bool prefix_lm = false;
};

OptionGroups seq2seq_options();
OptionGroups mlm_options();
OptionGroups lm_options();

}  // namespace lockstep
