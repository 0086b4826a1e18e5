#pragma once

#include "options/declarations.h"

namespace lockstep {

struct ClassifyOptions {
  std::optional<std::string> head;
};

OptionGroups classify_options();

}  // namespace lockstep
