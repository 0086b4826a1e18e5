#pragma once

#include <filesystem>
#include <string>

namespace lockstep {

/// Of a file, in hexadecimal, as `sha256sum` prints it.
std::string sha256_of(const std::filesystem::path& file);

}  // namespace lockstep
