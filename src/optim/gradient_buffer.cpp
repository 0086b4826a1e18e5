#include "optim/gradient_buffer.h"

#include <algorithm>
#include <ranges>

#include "base/numbers.h"
#include "ops/autograd.h"
#include "ops/rows.h"

namespace lockstep {
namespace {

constexpr int64_t kBucketFloats = 1 << 20;
constexpr int64_t kAlignment = 16;  // Floats in a cache line.

int64_t room_for(const Parameter& parameter) { return divide_up(parameter.value.numel(), kAlignment) * kAlignment; }

void sort_and_deduplicate(std::vector<int64_t>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

}  // namespace

GradientBuffer::GradientBuffer(const std::vector<Parameter*>& parameters, Compute compute, Group group)
    : compute_(std::move(compute)), group_(std::move(group)) {
  int64_t size = 0;
  for (const Parameter* parameter : parameters) size += parameter->by_rows ? 0 : room_for(*parameter);
  flat_ = compute_.zeros({size});

  int64_t offset = 0;
  for (Parameter* parameter : std::views::reverse(parameters)) {
    const Tensor& value = parameter->value.requires_grad_();
    if (parameter->by_rows) {
      by_rows_.push_back(parameter);
      continue;
    }
    value.mutable_grad() = flat_.narrow(0, offset, value.numel()).view_as(value);
    if (buckets_.empty() || offset - buckets_.back().first >= kBucketFloats) buckets_.push_back({.first = offset});
    offset += room_for(*parameter);
    buckets_.back().end = offset;
    ++buckets_.back().parameters;
    hooks_.push_back(on_final_gradient(value, [this, bucket = buckets_.size() - 1] { finish_one_of(bucket); }));
  }
}

GradientBuffer::~GradientBuffer() {
  // After a failure in mid-update, a sum may still be writing to the buffer, and may never end.
  if (!sent_.empty()) flat_.unsafeReleaseTensorImpl();
}

void GradientBuffer::expect_last_backward() {
  last_backward_ = true;
  for (Bucket& bucket : buckets_) bucket.unfinished = bucket.parameters;
}

void GradientBuffer::finish_one_of(size_t bucket) {
  if (!last_backward_) return;
  --buckets_[bucket].unfinished;
  while (sent_.size() < buckets_.size() && buckets_[sent_.size()].unfinished == 0) send_next_bucket();
}

void GradientBuffer::send_next_bucket() {
  const Bucket& bucket = buckets_[sent_.size()];
  sent_.push_back(group_.start_sum(elements<float>(flat_).subspan(bucket.first, bucket.end - bucket.first)));
}

Tensor GradientBuffer::reduce() {
  last_backward_ = false;
  while (sent_.size() < buckets_.size()) send_next_bucket();

  Tensor squared_norm = compute_.zeros({}, at::kDouble);
  for (Parameter* parameter : by_rows_) {
    parameter->row_gradients = {sum_rows(*parameter)};
    squared_norm += compute_.operations->squared_norm(parameter->row_gradients[0].values);
  }
  for (std::future<void>& sum : sent_) sum.get();
  sent_.clear();
  return squared_norm + compute_.operations->squared_norm(flat_);
}

/// The workers agree on the rows that any of them touched, and sum only those. That never costs more than the dense
/// gradient would, however many workers there are.
RowGradient GradientBuffer::sum_rows(const Parameter& parameter) const {
  std::vector<int64_t> own;
  for (const RowGradient& rows : parameter.row_gradients) {
    std::ranges::copy(to_vector<int64_t>(rows.ids), std::back_inserter(own));
  }
  sort_and_deduplicate(own);
  std::vector<int64_t> all = group_.all_gather<int64_t>(own).values;
  sort_and_deduplicate(all);

  RowGradient merged = merge_rows(parameter.row_gradients, compute_.tensor(all), parameter.value.size(1));
  group_.all_reduce(elements<float>(merged.values));
  return merged;
}

}  // namespace lockstep
