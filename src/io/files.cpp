#include "io/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

[[noreturn]] void fail_to(std::string_view action, const fs::path& path) {
  const int reason = errno;
  fail("{}: can't {}: {}", path.string(), action, std::strerror(reason));
}

}  // namespace

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor open_to_read(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) reject("{}: can't read it: {}", path.string(), std::strerror(errno));
  if (fs::is_directory(path)) reject("{}: this is a folder, where a file was expected", path.string());
  return file;
}

void write_all(const Descriptor& file, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_to("write it", path);
    if (written > 0) bytes.remove_prefix(written);
  }
}

MappedFile::MappedFile(const fs::path& path) {
  const Descriptor file = open_to_read(path);
  struct stat status{};
  if (fstat(file.get(), &status) != 0) fail_to("read its size", path);
  if (status.st_size == 0) return;
  void* address = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) fail_to("map it", path);
  bytes_ = {static_cast<const char*>(address), static_cast<size_t>(status.st_size)};
}

MappedFile::MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

MappedFile& MappedFile::operator=(MappedFile&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      partial_(fmt::format("{}.{}.partial", path_.string(), getpid())),
      file_(open(partial_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (file_.get() < 0) fail_to("write it", path_);
}

AtomicFile::~AtomicFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

void AtomicFile::write(std::string_view bytes) { write_all(file_, bytes, path_); }

void AtomicFile::overwrite_start(std::string_view bytes) {
  if (lseek(file_.get(), 0, SEEK_SET) != 0) fail_to("write it", path_);
  write(bytes);
}

void AtomicFile::commit() {
  if (fsync(file_.get()) != 0) fail_to("write it", path_);
  rename_durably(partial_, path_);
  partial_.clear();
}

FileLock FileLock::acquire(const fs::path& path) { return lock(path, LOCK_EX).value(); }

std::optional<FileLock> FileLock::try_acquire(const fs::path& path) { return lock(path, LOCK_EX | LOCK_NB); }

std::optional<FileLock> FileLock::lock(const fs::path& path, int flags) {
  Descriptor file(open(path.c_str(), O_CLOEXEC | (fs::is_directory(path) ? O_RDONLY : O_RDWR | O_CREAT), 0666));
  if (file.get() < 0) fail_to("lock it", path);
  while (flock(file.get(), flags) != 0) {
    if (errno == EWOULDBLOCK && (flags & LOCK_NB) != 0) return std::nullopt;
    if (errno != EINTR) break;
  }
  return FileLock(std::move(file));
}

void read_blocks(const fs::path& path, const std::function<void(std::string_view)>& consume) {
  const Descriptor file = open_to_read(path);
  std::string block(size_t{1} << 20, '\0');
  size_t filled = 0;
  for (ssize_t count = -1; count != 0;) {
    count = read(file.get(), &block[filled], block.size() - filled);
    if (count < 0 && errno != EINTR) fail_to("read it", path);
    if (count > 0) filled += count;
    if (filled == block.size() || (count == 0 && filled > 0)) consume({block.data(), std::exchange(filled, 0)});
  }
}

std::string read_file(const fs::path& path) {
  std::string bytes;
  read_blocks(path, [&](std::string_view block) { bytes += block; });
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void rename_durably(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_to("put it in place", to);
  const Descriptor folder(open(fs::absolute(to).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0) fsync(folder.get());  // Not every file system can sync a folder.
}

}  // namespace lockstep
