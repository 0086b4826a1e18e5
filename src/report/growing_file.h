#pragma once

#include <filesystem>
#include <string_view>

#include "io/files.h"

namespace lockstep {

/// A log on disk, which others may read while it grows.
class GrowingFile {
 public:
  GrowingFile() = default;
  /// Replaces the file, atomically, with `start`.
  GrowingFile(std::filesystem::path path, std::string_view start);

  void append(std::string_view bytes) const { write_all(file_, bytes, path_); }

 private:
  std::filesystem::path path_;
  Descriptor file_;
};

}  // namespace lockstep
