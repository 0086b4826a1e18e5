#pragma once

#include <future>
#include <memory>
#include <vector>

#include "cluster/group.h"
#include "ops/compute.h"

namespace lockstep {

/// The gradients of parameters that every worker holds, and their sum over the workers. Dense gradients lie in one
/// flat buffer, in the order that a backward pass finishes them, and leave in buckets while it goes on.
class GradientBuffer {
 public:
  /// `parameters` come in the order of the forward pass. Points each one's `value.grad()` into the buffer.
  GradientBuffer(const std::vector<Parameter*>& parameters, Compute compute, Group group);
  ~GradientBuffer();
  GradientBuffer(const GradientBuffer&) = delete;
  GradientBuffer& operator=(const GradientBuffer&) = delete;

  /// From now on, a bucket leaves once its gradients are final and the buckets before it have left.
  void expect_last_backward();
  /// Sends what has not left, and waits for the sums. A gradient kept by rows becomes one RowGradient, with ascending
  /// ids. Returns the squared norm of it all.
  Tensor reduce();

 private:
  struct Bucket {
    int64_t first = 0;
    int64_t end = 0;
    int parameters = 0;
    int unfinished = 0;
  };

  void send_next_bucket();
  void finish_one_of(size_t bucket);
  RowGradient sum_rows(const Parameter& parameter) const;

  Compute compute_;
  Group group_;
  Tensor flat_;
  std::vector<Parameter*> by_rows_;
  std::vector<Bucket> buckets_;
  std::vector<std::shared_ptr<void>> hooks_;
  std::vector<std::future<void>> sent_;  ///< One for each bucket that has left in this update.
  bool last_backward_ = false;
};

}  // namespace lockstep
