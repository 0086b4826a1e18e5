#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// An open file descriptor, closed with this object.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

/// Opens a file to read. Throws an InputError that names it, if it is missing, unreadable or a folder.
Descriptor open_to_read(const std::filesystem::path& path);

/// Writes all of `bytes`. Throws an Error that names `path`, on a full disk for one.
void write_all(const Descriptor& file, std::string_view bytes, const std::filesystem::path& path);

/// A whole file mapped read-only, so that processes on a host share one copy.
class MappedFile {
 public:
  MappedFile() = default;
  /// Throws as open_to_read does.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

/// A file that appears whole, by `commit`, or not at all. Until then its bytes lie in `<name>.<process>.partial`.
/// It keeps the mode of a file that it replaces.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Whether a name is of the kind that one leaves behind when its process is killed.
  static bool is_partial(const std::filesystem::path& path);

  /// Appends, unbuffered.
  void write(std::string_view bytes);
  /// Replaces the first bytes. Only `commit` may follow.
  void overwrite_start(std::string_view bytes);
  /// Syncs the bytes to disk, and renames the file into place.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_;
  Descriptor file_;
};

/// An exclusive advisory lock, which ends with this object or the process. On a file system that has no locks, every
/// lock is granted.
class FileLock {
 public:
  /// Waits for the lock on a folder, or on a file that is created if need be.
  static FileLock acquire(const std::filesystem::path& path);
  /// The same, but returns nothing if another holds the lock.
  static std::optional<FileLock> try_acquire(const std::filesystem::path& path);

 private:
  explicit FileLock(Descriptor file) : file_(std::move(file)) {}
  static std::optional<FileLock> lock(const std::filesystem::path& path, int flags);

  Descriptor file_;
};

/// Gives `consume` the file in blocks of 1 MiB; only the last is shorter. Throws as open_to_read does.
void read_blocks(const std::filesystem::path& path, const std::function<void(std::string_view)>& consume);

/// Throws as open_to_read does.
std::string read_file(const std::filesystem::path& path);

/// The Digest of a file's blocks, in hexadecimal. Throws as open_to_read does.
std::string checksum_of(const std::filesystem::path& file);

/// All that can be listed under a folder but folders, through links too; in no order.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

/// Replaces the file atomically.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Renames a file or folder, and syncs the change to disk. A file keeps the mode of one that it replaces.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace lockstep
