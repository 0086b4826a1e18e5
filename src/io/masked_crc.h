#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep {

/// The CRC-32C of `bytes` as TensorFlow stores it, in TFRecord files, event files and checkpoints: rotated and offset,
/// so that data which holds checksums can itself be checked.
uint32_t masked_crc(std::string_view bytes);

}  // namespace lockstep
