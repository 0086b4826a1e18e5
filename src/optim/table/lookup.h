#pragma once

#include <functional>
#include <span>
#include <vector>

#include "collective/group.h"
#include "ops/cpu/kernels/table.h"
#include "ops/exact/grid.h"
#include "ops/tensor.h"
#include "optim/table/layout.h"

namespace lockstep {

/// Copies rows of this process's shard, counted from the shard's first, to `to`.
using ShardReader = std::function<void(std::span<const int32_t> rows, cpu::PickedRows<float> to)>;

/// The gradient of some rows of this process's shard, summed over all workers and micro-batches.
struct ShardGradient {
  std::vector<int32_t> rows;  ///< Distinct, and counted from the shard's first.
  Tensor values;              ///< [rows, width], on the host
};

/// The one way to read a sharded table, in training, evaluation and prediction alike. Rows travel from their holders
/// to the workers, and their gradients back the same way. A process's own rows do not travel.
class TableLookup {
 public:
  /// With a `grid`, each micro-batch's gradient is a term on it.
  TableLookup(TableLayout layout, Group group, ShardReader read, const Grid* grid = nullptr);

  /// Brings the rows for each of this worker's micro-batches, of which there may be none. One micro-batch names a row
  /// at most once, and a row that several name travels once. Every process calls this together.
  void fetch(std::span<const std::span<const int32_t>> parts);
  /// The rows of one of those micro-batches, [its ids, width], on the host. A backward pass leaves their gradient here.
  Tensor rows(size_t part);
  /// Sends the gradients of the last fetch to the holders, and returns this one's. Every process calls this together.
  ShardGradient collect_gradients();

 private:
  /// Some of the fetched rows.
  struct Route {
    std::vector<int32_t> rows;    ///< Counted from the first of their holder's shard.
    std::vector<int32_t> places;  ///< Among the fetched rows.
  };

  std::span<const int32_t> merge_parts(std::span<const std::span<const int32_t>> parts);
  void route(std::span<const int32_t> ids);
  std::vector<float> exchange_rows(const Tensor& rows, std::vector<int64_t> counts) const;
  void add_gradient(size_t part, const Tensor& gradient);
  ShardGradient collect_exact_gradients();
  ShardGradient sum_gradients(const Tensor& own, const std::vector<float>& arrived) const;

  TableLayout layout_;
  Group group_;
  ShardReader read_;
  const Grid* grid_;
  Tensor anchor_;  ///< A leaf that stands for the table in autograd.

  std::vector<int32_t> merged_ids_;                ///< The distinct ids of several micro-batches.
  std::vector<std::vector<int32_t>> part_places_;  ///< Each micro-batch's indices into `merged_ids_`.
  Route own_;
  Route others_;                       ///< Ordered by the process that holds the row.
  std::vector<int64_t> other_counts_;  ///< [processes]
  Gathered<int32_t> asked_;            ///< What the other processes want of this one's shard.
  Tensor fetched_;                     ///< [distinct ids, width]
  Tensor gradient_;                    ///< Of `fetched_`, once there is any; fp64 on a grid.
};

}  // namespace lockstep
