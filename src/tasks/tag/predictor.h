#pragma once

#include <memory>

#include "tasks/predictor.h"
#include "tasks/tag/design.h"

namespace lockstep {

/// Opens `--data`, if it is given, on the leader.
std::unique_ptr<Predictor> make_tag_predictor(Pretrained pretrained, const Context& context);

}  // namespace lockstep
