#include "collective/storage.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "collective/leader.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

/// Relative if `output` is, so that each member finds it as it will find `output`.
fs::path nearest_existing(fs::path path) {
  std::error_code unreachable;
  while (!fs::exists(path, unreachable) && path.has_relative_path()) path = path.parent_path();
  return path.empty() ? "." : path;
}

std::string make_probe(const fs::path& output) {
  const fs::path existing = nearest_existing(output);
  if (!fs::is_directory(existing)) {
    reject("--output {}: {} is a file, where a folder is needed", output.string(), existing.string());
  }
  // Only trying tells: root passes every check of permissions, even where the file system takes no files.
  std::string probe = existing / fmt::format("{}XXXXXX", kProbePrefix);
  if (mkdtemp(probe.data()) == nullptr) {
    reject("--output {}: can't write in {}: {}\nChoose another folder.", output.string(), existing.string(),
           std::strerror(errno));
  }
  return probe;
}

}  // namespace

void confirm_shared_output(const fs::path& output, const Group& group) {
  std::string made;
  on_leader(group, [&] { made = make_probe(output); });
  const fs::path probe = group.broadcast(made);

  // The name is new, so no host has an answer for it in a cache.
  std::error_code ignored;
  fs::create_directory(probe / std::to_string(group.rank()), ignored);
  const std::vector<std::string> hosts = group.hosts();
  on_leader(group, [&] {
    int unseen = 1;
    while (unseen < group.size() && fs::exists(probe / std::to_string(unseen), ignored)) ++unseen;
    fs::remove_all(probe, ignored);
    if (unseen == group.size()) return;
    reject(
        "--output {}: {} and {} do not share {}, or worker {} can't write there\n"
        "Every worker saves a part of each checkpoint. Choose a folder on shared storage, at one path on all hosts.",
        output.string(), hosts[0], hosts[unseen], fs::absolute(probe.parent_path()).lexically_normal().string(),
        unseen);
  });
}

}  // namespace lockstep
