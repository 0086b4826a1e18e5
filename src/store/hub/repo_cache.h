#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

/// One model's part of the cache that we share with huggingface_hub:
///
///     models--owner--name/blobs/<etag>               a file's bytes
///     models--owner--name/snapshots/<commit>/<file>  a link to its blob
///     models--owner--name/.no_exist/<commit>/<file>  marks a file that the commit lacks
///     models--owner--name/refs/<branch or tag>       the commit that it named last
///     .locks/models--owner--name/<etag>.lock         held while the blob downloads
class RepoCache {
 public:
  RepoCache(const std::filesystem::path& root, const std::string& model);

  /// A commit names itself.
  std::optional<std::string> commit_of(const std::string& revision) const;
  std::optional<std::filesystem::path> find(const std::string& commit, const std::string& name) const;
  bool known_absent(const std::string& commit, const std::string& name) const;

  /// These two only save later requests, so they do nothing in a cache that is read-only.
  void record_commit(const std::string& revision, const std::string& commit) const;
  void record_absent(const std::string& commit, const std::string& name) const;

  /// Makes the folders for blobs and locks. Throws an Error that names the variable which moves the cache.
  void make_writable() const;
  std::filesystem::path blob(const std::string& etag) const { return folder_ / "blobs" / etag; }
  std::filesystem::path lock_file(const std::string& etag) const { return locks_ / (etag + ".lock"); }
  /// Makes a blob appear in a snapshot, and returns its path there.
  std::filesystem::path link(const std::string& commit, const std::string& name, const std::string& etag) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

/// Whether `text` is exactly so many lower-case hexadecimal digits.
bool is_hex(std::string_view text, size_t digits);

inline bool is_commit(std::string_view text) { return is_hex(text, 40); }

}  // namespace lockstep
