#pragma once

#include <span>
#include <vector>

#include "optim/exchange/bucket.h"

namespace lockstep {

/// Makes AdamW's step on an embedding table cost what its rows in use cost, and changes no bit of the result.
///
/// A row is idle until its first gradient. AdamW only multiplies an idle row by each step's weight decay, so this keeps
/// those factors, and every worker applies them to its own copy when the row is next read. Only the other rows travel
/// after an update. Once they are a large part of the table, it is updated and sent whole again.
class DeferredDecay {
 public:
  /// `table` is in host memory on every worker, and outlives this.
  DeferredDecay(Bucket& table, Group group);
  ~DeferredDecay();
  DeferredDecay(const DeferredDecay&) = delete;
  DeferredDecay& operator=(const DeferredDecay&) = delete;

  /// Call on every worker before the table's update. Returns whether `after_update` is to follow that, in place of an
  /// all-gather.
  bool before_update();
  void after_update(const AdamStep& step);

  /// Brings every idle row up to date.
  void settle();
  /// Call on every worker once each has the whole table from a checkpoint, and knows its own `touched` rows.
  void restart();

 private:
  static constexpr int64_t kInUse = -1;

  void catch_up(std::span<const int64_t> ids);
  /// `own` counts from this worker's first row.
  void take_into_use(const Tensor& own);
  Tensor rows_of(const Tensor& flat) const { return flat.view({-1, width_}); }

  Bucket& table_;
  Group group_;
  int64_t width_;
  std::vector<float> factors_;
  std::vector<int64_t> applied_;  ///< [rows]: how many of the factors an idle row has had; or kInUse
  std::vector<int64_t> in_use_;   ///< Ascending.
};

}  // namespace lockstep
