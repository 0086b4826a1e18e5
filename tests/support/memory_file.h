#pragma once

#include <fmt/format.h>
#include <sys/mman.h>

#include <filesystem>
#include <string_view>

#include "io/files.h"

namespace lockstep::test {

/// A file that never touches the disk, for tests that read thousands.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : file_(::memfd_create("test", MFD_CLOEXEC)) {
    write_all(file_, bytes, path());
  }

  std::filesystem::path path() const { return fmt::format("/dev/fd/{}", file_.get()); }

 private:
  Descriptor file_;
};

}  // namespace lockstep::test
