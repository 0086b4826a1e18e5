#pragma once

#include <filesystem>

#include "options/values.h"

namespace lockstep {

/// The options in a TOML file. Tables only group them: their names mean nothing.
std::vector<Given> read_config(const std::filesystem::path& path);

/// Every option that has a value, as a file that `read_config` reads. It leaves out `dry-run`, `resume` and
/// `overwrite`, so that running from the file can't replace a model by surprise.
std::string write_config(const OptionValues& values);

}  // namespace lockstep
