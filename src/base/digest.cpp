#include "base/digest.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace lockstep {

Digest& Digest::add(std::string_view bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

std::string Digest::hex() const { return fmt::format("{:016x}", value_); }

}  // namespace lockstep
