#include "io/masked_crc.h"

#include <crc32c/crc32c.h>

#include <bit>

namespace lockstep {

uint32_t masked_crc(std::string_view bytes) {
  constexpr uint32_t kOffset = 0xA282EAD8;
  return std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + kOffset;
}

}  // namespace lockstep
