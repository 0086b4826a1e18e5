#pragma once

#include <filesystem>

namespace lockstep {

/// Where a part of this installation lies. A relative `path` is from the folder of the library that holds this code, so
/// that a package works wherever it is installed.
std::filesystem::path installed(const std::filesystem::path& path);

}  // namespace lockstep
