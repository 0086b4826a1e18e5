#pragma once

namespace lockstep {

/// A checkpoint records the number of a model's, so add new ones at the end.
enum class Activation { gelu, gelu_tanh, relu, silu, tanh };

}  // namespace lockstep
