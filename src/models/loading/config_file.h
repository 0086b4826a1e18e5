#pragma once

#include <string>
#include <vector>

#include "io/json.h"
#include "models/families/family.h"
#include "store/model_source.h"

namespace lockstep {

/// An encoder's `config.json`, or Google's `bert_config.json`.
struct ConfigFile {
  Json file;          ///< All that was read.
  std::string where;  ///< Its path, for messages.

  /// Throws an InputError that names an unsupported architecture.
  static ConfigFile load(ModelSource& source);

  /// The family other than BERT that the file tells of, or else null. Models of every family have called themselves
  /// BERT, so that tells nothing.
  const Family* stated_family() const;
  /// Whether the files are those of Transformers' class `architecture`, which is BERT's, or of a family's counterpart.
  bool is_of_class(const std::string& architecture) const;
  /// The names of the stored head's outputs, with Transformers' defaults.
  std::vector<std::string> label_names() const;
  /// Throws an InputError unless `key` is absent, null or `supported`.
  void require(const std::string& key, const Json& supported) const;
  /// Replaces what the file says of its head.
  void describe_head(const std::string& architecture, const std::vector<std::string>& labels);
};

}  // namespace lockstep
