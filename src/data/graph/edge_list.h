#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "data/graph/node_rows.h"

namespace lockstep {

/// The edges of a text file, one at a time.
class EdgeList {
 public:
  EdgeList(const std::filesystem::path& path, const InputOptions& options);

  /// Moves to the next edge; false at the end. Throws an InputError for a ragged row or an empty id.
  bool next();
  /// Valid until the next call of `next`.
  std::string_view source() const { return rows_.cell(source_); }
  std::string_view target() const { return rows_.cell(target_); }

  const NodeRows& rows() const { return rows_; }
  /// For the user: the file's form and the columns chosen.
  std::string description() const;

 private:
  NodeRows rows_;
  size_t source_ = 0;
  size_t target_ = 1;
};

}  // namespace lockstep
