#pragma once

#include <cstdint>
#include <map>
#include <string_view>

namespace lockstep {

/// One file of a zip archive.
struct ZipMember {
  std::string_view bytes;
  uint32_t checksum = 0;

  /// Whether the bytes have that checksum. PyTorch can be told to write none, which passes.
  bool is_intact() const;
};

/// The members of an archive without compression, as PyTorch writes them, by name. All are views of `file`. Throws an
/// InputError that starts with `where`.
std::map<std::string_view, ZipMember> parse_zip(std::string_view file, std::string_view where);

}  // namespace lockstep
