#include "store/hub/repo_cache.h"

#include <unistd.h>

#include "base/error.h"
#include "io/files.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

std::string folder_name(std::string model) {
  if (const size_t slash = model.find('/'); slash != std::string::npos) model.replace(slash, 1, "--");
  return "models--" + model;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool try_to_write(const fs::path& path, std::string_view bytes) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  try {
    write_file(path, bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

RepoCache::RepoCache(const fs::path& root, const std::string& model)
    : folder_(root / folder_name(model)), locks_(root / ".locks" / folder_name(model)) {}

std::optional<std::string> RepoCache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  const fs::path ref = folder_ / "refs" / revision;
  if (!is_file(ref)) return std::nullopt;
  const std::string text = read_file(ref);
  const std::string commit = text.substr(0, text.find_first_of("\r\n"));
  return is_commit(commit) ? std::optional(commit) : std::nullopt;
}

std::optional<fs::path> RepoCache::find(const std::string& commit, const std::string& name) const {
  const fs::path file = folder_ / "snapshots" / commit / name;
  return is_file(file) ? std::optional(file) : std::nullopt;
}

bool RepoCache::known_absent(const std::string& commit, const std::string& name) const {
  return is_file(folder_ / ".no_exist" / commit / name);
}

void RepoCache::record_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) try_to_write(folder_ / "refs" / revision, commit);
}

void RepoCache::record_absent(const std::string& commit, const std::string& name) const {
  try_to_write(folder_ / ".no_exist" / commit / name, "");
}

void RepoCache::make_writable() const {
  for (const fs::path& folder : {folder_ / "blobs", locks_}) {
    std::error_code problem;
    fs::create_directories(folder, problem);
    if (!problem && access(folder.c_str(), W_OK) != 0) problem.assign(errno, std::generic_category());
    if (problem) {
      fail("{}: can't write to the model cache: {}\nSet HF_HOME to a folder that you can write to.", folder.string(),
           problem.message());
    }
  }
}

fs::path RepoCache::link(const std::string& commit, const std::string& name, const std::string& etag) const {
  fs::path file = folder_ / "snapshots" / commit / name;
  if (is_file(file)) return file;
  std::error_code problem;
  fs::create_directories(file.parent_path(), problem);
  fs::remove(file, problem);  // A link whose blob was deleted.
  fs::create_symlink(blob(etag).lexically_relative(file.parent_path()), file, problem);
  if (!is_file(file)) write_file(file, MappedFile(blob(etag)).bytes());  // This file system has no links.
  return file;
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace lockstep
