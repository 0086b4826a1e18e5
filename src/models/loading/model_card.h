#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "data/table/records.h"
#include "io/json.h"
#include "options/values.h"
#include "store/model_source.h"

namespace lockstep {

/// What a file held when it was saved.
struct FileChecksum {
  int64_t size = 0;    ///< In bytes; of a vocabulary, in tokens.
  std::string digest;  ///< Empty for a file so large that it is known by its size alone.
  bool operator==(const FileChecksum&) const = default;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(FileChecksum, size, digest)

/// `lockstep.json`: what a model's folder says beyond Hugging Face's own files.
struct ModelCard {
  static constexpr int kFormatVersion = 1;
  static constexpr std::string_view kFile = "lockstep.json";
  /// While a run replaces its model, and after a kill at that time, the new one lies whole in this folder.
  static constexpr std::string_view kNextFolder = ".model.next";

  std::string task;
  std::vector<std::string> labels;
  /// Defaults for the commands that use the model, by option name, as a flag would spell the value.
  std::map<std::string, std::string> options;
  std::optional<Columns> columns;  ///< Of the training file.
  std::vector<std::string> files;  ///< The model's other files in the folder.
  /// Of those that are not configuration. The first release stored none.
  std::optional<std::map<std::string, FileChecksum>> checksums;
  bool trained_in_int16 = false;

  /// Nothing for a model that others trained. Throws an InputError for a later format than this release knows.
  static std::optional<ModelCard> load(ModelSource& source);
  static ModelCard read(const std::filesystem::path& path);
  void write(const std::filesystem::path& folder) const;

  std::vector<Given> defaults() const;
};

/// Throws an InputError unless `file` has a "format_version" from 1 to `newest`.
void check_format_version(const Json& file, int newest, const std::string& where);

}  // namespace lockstep
