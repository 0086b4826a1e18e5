#pragma once

#include <memory>

#include "tasks/predictor.h"
#include "train/context.h"

namespace lockstep {

/// These answer a node with its labels and with its vector, and one that the graph lacks with an `error`.
std::unique_ptr<Predictor> make_node_predictor(const Context& context);
std::unique_ptr<Predictor> make_node_embedder(const Context& context);

}  // namespace lockstep
