#include "collective/installation.h"

#include <dlfcn.h>

namespace lockstep {
namespace {

std::filesystem::path find_library_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&installed), &library);
  std::error_code unreadable;
  return std::filesystem::weakly_canonical(library.dli_fname, unreadable).parent_path();
}

/// Found as the library loads, since its path may be relative to a working folder that later changes.
const std::filesystem::path kLibraryFolder = find_library_folder();

}  // namespace

std::filesystem::path installed(const std::filesystem::path& path) {
  return (kLibraryFolder / path).lexically_normal();
}

}  // namespace lockstep
