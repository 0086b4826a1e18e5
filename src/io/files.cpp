#include "io/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <set>
#include <tuple>
#include <utility>

#include "base/digest.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

[[noreturn]] void fail_to(std::string_view action, const fs::path& path) {
  const int reason = errno;
  rlimit limit{};
  const bool limited = reason == EFBIG && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  fail("{}: can't {}: {}{}", path.string(), action, std::strerror(reason),
       limited ? fmt::format("\nThe limit on a file's size is {}. Raise it with `ulimit -f`.",
                             show_bytes(static_cast<int64_t>(limit.rlim_cur)))
               : "");
}

/// Gives `replacement` the permissions of the file `replaced`, if there is one, and its owners where we may.
void inherit_mode(const fs::path& replacement, const fs::path& replaced) {
  struct stat status{};
  if (stat(replaced.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  if (chown(replacement.c_str(), status.st_uid, status.st_gid) != 0)
    std::ignore = chown(replacement.c_str(), static_cast<uid_t>(-1), status.st_gid);
  chmod(replacement.c_str(), status.st_mode & ACCESSPERMS);  // Not every file system has permissions.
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
  if (address == MAP_FAILED && errno == ENOMEM) {
    reject("{}: out of memory for its {}\n{}", path.string(), show_bytes(status.st_size), describe_memory_limit());
  }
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
  inherit_mode(partial_, path_);  // At once, so that private bytes are never open to others.
}

bool AtomicFile::is_partial(const fs::path& path) {
  return path.extension() == ".partial" && parse_integer(path.stem().extension().string().erase(0, 1)).has_value();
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

std::string checksum_of(const fs::path& file) {
  // Read rather than mapped, so that a large file doesn't count as this process's memory.
  Digest digest;
  read_blocks(file, [&](std::string_view block) { digest.add(block); });
  return digest.hex();
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;  // Links may lead in a circle.
  std::error_code ignored;
  for (std::vector folders = {folder}; !folders.empty();) {
    const fs::path next = std::move(folders.back());
    folders.pop_back();
    if (!seen.insert(fs::canonical(next, ignored)).second) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(next, ignored))
      (entry.is_directory(ignored) ? folders : files).push_back(entry.path());
  }
  return files;
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void rename_durably(const fs::path& from, const fs::path& to) {
  inherit_mode(from, to);
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_to("put it in place", to);
  const Descriptor folder(open(fs::absolute(to).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0) fsync(folder.get());  // Not every file system can sync a folder.
}

}  // namespace lockstep
