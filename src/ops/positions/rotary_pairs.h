#pragma once

namespace lockstep {

/// Which two columns of a head of width w the rotary embedding rotates by its angle i.
enum class RotaryPairs {
  adjacent,  ///< 2i and 2i + 1, as in RoFormer.
  halves,    ///< i and i + w / 2, as in GPT-NeoX and Llama.
};

}  // namespace lockstep
