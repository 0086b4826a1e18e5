#include "store/sha256.h"

#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <array>

#include "io/files.h"

namespace lockstep {

std::string sha256_of(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(mapped.bytes().data()), mapped.bytes().size(), hash.data());
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

}  // namespace lockstep
