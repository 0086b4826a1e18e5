#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "options/values.h"

namespace lockstep {

/// A path that an option names.
struct NamedPath {
  std::string flag;  ///< Such as "--train".
  std::string path;  ///< As it was given; "-" is a standard stream.

  /// "--train rows.csv".
  std::string spelled() const { return flag + ' ' + path; }
};

/// The values of the options that are declared to take a FILE, a DIR or a MODEL.
struct NamedPaths {
  std::vector<NamedPath> inputs;
  std::vector<NamedPath> outputs;

  static NamedPaths of(const OptionValues& options);
};

/// The files that reading `input` may open: a model's, all those under a folder, or the parts of a checkpoint.
/// Some may be absent.
std::vector<std::filesystem::path> files_behind(const NamedPath& input);

}  // namespace lockstep
