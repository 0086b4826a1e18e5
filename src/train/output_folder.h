#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/files.h"
#include "cluster/group.h"
#include "options/settings.h"
#include "train/task.h"

namespace lockstep {

/// A run's `--output`. Every worker calls each function; the leader makes the changes.
class OutputFolder {
 public:
  /// Changes nothing. Throws an InputError if the folder is in use, can't be written, or holds what the run would lose.
  OutputFolder(const Settings& settings, Group group);

  const std::filesystem::path& path() const { return path_; }

  /// Takes the folder, once all else has been checked, and writes `run.toml`. With `overwrite`, this
  /// removes what an earlier run wrote, and nothing else.
  void claim(const std::string& config, bool overwrite);

  /// Replaces the model at the top, each file atomically.
  void save_model(const Task& task) const;

 private:
  void check(const Settings& settings);
  void lock();

  std::filesystem::path path_;
  Group group_;
  std::optional<FileLock> lock_;
};

/// Puts the model in the folder `from`, its card last, into the folder `to`, by hard links for large files.
void link_model(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace lockstep
