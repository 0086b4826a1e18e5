#pragma once

#include <optional>
#include <string_view>

#include "io/files.h"
#include "train/options.h"

namespace lockstep {

/// Writes to standard output at once, so that a program at the other end of a pipe need not wait.
void print(std::string_view text);

/// Where a command's results go: standard output, or `--output FILE`, which appears whole or not at all.
class Results {
 public:
  /// Throws an InputError if the file can't be written. `flag` is the one that gave `output`.
  explicit Results(const FileOptions& files, std::string_view flag = "--output");

  void write(std::string_view text);
  /// Whether what was written can still be changed, by `overwrite_start`.
  bool is_file() const { return file_.has_value(); }
  void overwrite_start(std::string_view bytes) { file_->overwrite_start(bytes); }
  void finish();

 private:
  std::string path_;
  std::optional<AtomicFile> file_;
  Descriptor stream_;  ///< For a pipe or a device, which can't be replaced.
};

}  // namespace lockstep
