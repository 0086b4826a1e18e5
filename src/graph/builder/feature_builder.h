#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/graph/edges/edge_list.h"
#include "data/graph/features/feature_table.h"
#include "data/graph/features/npy.h"
#include "graph/builder/id_collector.h"
#include "io/cache.h"

namespace lockstep {

/// Copies a file of features into the cache as it reads it, and keeps in memory only whose each row is.
class FeatureBuilder {
 public:
  explicit FeatureBuilder(const std::optional<std::filesystem::path>& path);

  /// Writes two sections, empty if there is no file: the values or pairs, and then the pairs' starts.
  void copy(const FeatureRequest& request, IdCollector& ids, CacheWriter& cache, const Log& log);

  /// Once `ids` are numbered, writes each node's row as a section. Throws an InputError for a node with two.
  void write_rows(const IdCollector& ids, Node nodes, CacheWriter& cache) const;

  int32_t width() const { return width_; }
  int64_t rows() const { return std::ssize(codes_); }
  /// Whether rows go by position, so that every id must be a row's number.
  bool positional() const { return matrix_.has_value(); }
  /// Throws an InputError, at the current row of `edges`, unless `id` is such a number.
  void expect_row_for(std::string_view id, const EdgeList& edges) const;
  /// For the user: the file's form.
  const std::string& description() const { return description_; }
  const Accounting& accounting() const { return accounting_; }
  /// Of a text file.
  const std::optional<FeatureSchema>& schema() const { return schema_; }

 private:
  void copy_npy(IdCollector& ids, CacheWriter& cache, const Log& log);
  void copy_text(const FeatureRequest& request, IdCollector& ids, CacheWriter& cache, const Log& log);

  std::filesystem::path path_;
  std::vector<IdCode> codes_;   ///< [rows]
  std::vector<int64_t> lines_;  ///< [rows], in a text file
  int32_t width_ = 0;
  std::optional<NpyMatrix> matrix_;
  std::string description_;
  Accounting accounting_;
  std::optional<FeatureSchema> schema_;
};

}  // namespace lockstep
