#include "graph/builder/feature_builder.h"

#include "base/error.h"
#include "data/graph/features/feature_rows.h"
#include "graph/builder/section_writer.h"
#include "graph/features.h"

namespace lockstep {

FeatureBuilder::FeatureBuilder(const std::optional<std::filesystem::path>& path) : path_(path.value_or("")) {
  if (path && NpyMatrix::recognises(*path)) matrix_.emplace(*path);
}

void FeatureBuilder::copy(const FeatureRequest& request, IdCollector& ids, CacheWriter& cache, const Log& log) {
  if (matrix_) {
    if (request.form.feature_columns && !request.trained) {
      reject("--feature-columns is for a table, and {} is a NumPy array", path_.string());
    }
    copy_npy(ids, cache, log);
  } else if (!path_.empty()) {
    copy_text(request, ids, cache, log);
  } else {
    cache.end_section();
    cache.end_section();
  }
}

void FeatureBuilder::copy_npy(IdCollector& ids, CacheWriter& cache, const Log& log) {
  const NpyMatrix& matrix = *matrix_;
  if (matrix.columns() > kMostFeatures) {
    reject("{}: {} columns are more than the limit of {}", path_.string(), matrix.columns(), kMostFeatures);
  }
  width_ = static_cast<int32_t>(matrix.columns());
  Progress progress(log, "reading the features", "rows", matrix.rows());
  SectionWriter<float> values(cache);
  std::vector<float> row_values(width_);
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    matrix.read_row(row, row_values);
    values.append(row_values);
    codes_.push_back(ids.add(std::to_string(row)));
    if (row % 1024 == 0) progress.update(row);
  }
  values.end();
  cache.end_section();
  description_ = "NumPy, with row i for the node whose id is i";
}

void FeatureBuilder::copy_text(const FeatureRequest& request, IdCollector& ids, CacheWriter& cache, const Log& log) {
  FeatureRows file(path_, request);
  Progress progress(log, "reading the features", "B", file.rows().file().bytes_total());
  SectionWriter<std::byte> values(cache);
  std::vector<int64_t> pair_starts{0};
  while (file.next()) {
    values.append(file.is_sparse() ? std::as_bytes(file.sparse()) : std::as_bytes(file.dense()));
    pair_starts.push_back(pair_starts.back() + std::ssize(file.sparse()));
    codes_.push_back(ids.add(file.node()));
    lines_.push_back(file.rows().line());
    if (codes_.size() % 1024 == 0) progress.update(file.rows().file().bytes_read());
  }
  values.end();
  if (!file.is_sparse()) pair_starts.clear();
  write_section(cache, pair_starts);
  width_ = file.width();
  description_ = file.rows().description();
  accounting_ = file.accounting();
  schema_ = file.schema();
}

void FeatureBuilder::expect_row_for(std::string_view id, const EdgeList& edges) const {
  if (const std::optional<uint64_t> number = id_number(id); number && std::cmp_less(*number, matrix_->rows())) return;
  reject(
      "{}: node {} has no row in {}, whose rows are for the ids 0 to {}\n"
      "Number the nodes from 0, or give the features as text with the node first in each row.",
      edges.where(), quote(id), path_.string(), matrix_->rows() - 1);
}

void FeatureBuilder::write_rows(const IdCollector& ids, Node nodes, CacheWriter& cache) const {
  std::vector<int32_t> row_of(width_ > 0 ? nodes : 0, Features::kNoRow);
  for (int32_t row = 0; row < rows(); ++row) {
    const int32_t earlier = std::exchange(row_of[ids.node(codes_[row])], row);
    if (earlier == Features::kNoRow) continue;
    reject("{}:{}: node {} already has features, on line {}\nGive each node one row, with the node first.",
           path_.string(), lines_[row], quote(ids.id(codes_[row])), lines_[earlier]);
  }
  write_section(cache, row_of);
}

}  // namespace lockstep
