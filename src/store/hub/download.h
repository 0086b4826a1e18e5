#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/log.h"
#include "store/hub/http.h"
#include "store/hub/repo_cache.h"

namespace lockstep {

/// A file of one commit, as the hub describes it.
struct RemoteFile {
  std::string model;
  std::string commit;
  std::string name;
  std::string url;
  std::string etag;  ///< Safe as a file name. From the hub itself, the file's SHA-256 or Git's hash of it.
  std::optional<int64_t> size;
};

/// Brings a file into the cache, whole and checked, and returns its path in the snapshot. Goes on from where an
/// earlier try stopped. If another process is at it already, shows that one's progress and waits.
std::filesystem::path download(HttpClient& http, const RemoteFile& file, const RepoCache& cache, const Log& log);

}  // namespace lockstep
