#include "commands/results.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "base/printable.h"
#include "launch/job.h"

namespace lockstep {

namespace fs = std::filesystem;

void print(std::string_view text) {
  // mpirun gives a worker a terminal for its output wherever that goes, but none for its errors.
  const bool on_terminal = isatty(STDOUT_FILENO) != 0 && (isatty(STDERR_FILENO) != 0 || !Job::launched());
  const std::string escaped = on_terminal ? printable(text) : "";
  if (on_terminal) text = escaped;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("standard output: can't write to it: {}", std::strerror(errno));
  }
}

Results::Results(const FileOptions& files, std::string_view flag) : path_(files.output.value_or("-")) {
  if (path_ == "-" || path_ == "/dev/stdout") return;
  std::error_code absent;
  if (fs::is_directory(path_, absent)) reject("{} {}: this is a folder, where a file was expected", flag, path_);
  if (fs::is_other(path_, absent)) {
    stream_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    if (stream_.get() < 0) reject("{} {}: can't write it: {}", flag, path_, std::strerror(errno));
    return;
  }
  try {
    file_.emplace(fs::is_symlink(path_, absent) ? fs::weakly_canonical(path_) : fs::path(path_));
  } catch (const Error& error) {
    reject("{} {}", flag, error.what());
  }
}

void Results::write(std::string_view text) {
  if (file_) return file_->write(text);
  if (stream_.get() >= 0) return write_all(stream_, text, path_);
  print(text);
}

void Results::finish() {
  if (file_) file_->commit();
}

}  // namespace lockstep
