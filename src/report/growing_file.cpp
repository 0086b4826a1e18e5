#include "report/growing_file.h"

#include <fcntl.h>

#include <cstring>

#include "base/error.h"

namespace lockstep {

GrowingFile::GrowingFile(std::filesystem::path path, std::string_view start) : path_(std::move(path)) {
  write_file(path_, start);
  file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (file_.get() < 0) fail("{}: can't write it: {}", path_.string(), std::strerror(errno));
}

}  // namespace lockstep
