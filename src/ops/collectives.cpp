#include "ops/collectives.h"

#include <cstring>
#include <deque>
#include <numeric>

namespace lockstep {
namespace {

std::span<char> bytes_of(const Tensor& tensor) {
  TORCH_CHECK(tensor.is_cpu() && tensor.is_contiguous());
  return {static_cast<char*>(tensor.data_ptr()), tensor.nbytes()};
}

class Alone : public Collectives {
 public:
  void start_reduce_scatter(const Tensor& /*bucket*/, bool /*compress*/) override {}
  void start_all_gather(const Tensor& /*bucket*/) override {}
  void finish() override {}
  Tensor exchange_rows(const Tensor& rows, std::span<const int64_t> /*sent*/,
                       std::span<const int64_t> /*received*/) override {
    return rows;
  }
  Tensor sum(const Tensor& values) override { return values; }
};

class HostCollectives : public Collectives {
 public:
  explicit HostCollectives(Group group) : group_(std::move(group)) {}
  HostCollectives(const HostCollectives&) = delete;
  HostCollectives& operator=(const HostCollectives&) = delete;

  ~HostCollectives() override {
    // After a failure in mid-update, MPI may still be writing to a bucket, and may never end.
    for (Transfer& transfer : transfers_) transfer.bucket.unsafeReleaseTensorImpl();
  }

  void start_reduce_scatter(const Tensor& bucket, bool compress) override {
    transfers_.push_back({bucket, bucket.scalar_type() == at::kDouble
                                      ? group_.start_reduce_scatter(elements<double>(bucket))
                                      : group_.start_reduce_scatter(elements<float>(bucket), compress)});
  }

  void start_all_gather(const Tensor& bucket) override {
    transfers_.push_back({bucket, group_.start_all_gather(bytes_of(bucket))});
  }

  void finish() override {
    for (; !transfers_.empty(); transfers_.pop_front()) group_.wait_for(std::move(transfers_.front().done));
  }

  Tensor exchange_rows(const Tensor& rows, std::span<const int64_t> sent, std::span<const int64_t> received) override {
    std::vector<int64_t> sizes(sent.begin(), sent.end());
    for (int64_t& size : sizes) size *= rows.size(1) * rows.element_size();
    const std::vector<char> came = group_.all_to_all<char>(bytes_of(rows), sizes).values;
    Tensor result = at::empty({std::reduce(received.begin(), received.end()), rows.size(1)}, rows.options());
    TORCH_CHECK(came.size() == result.nbytes());
    std::ranges::copy(came, bytes_of(result).begin());
    return result;
  }

  Tensor sum(const Tensor& values) override {
    Tensor sums = values.clone();
    group_.all_reduce(elements<double>(sums));
    return sums;
  }

 private:
  struct Transfer {
    Tensor bucket;
    std::future<void> done;
  };

  Group group_;
  std::deque<Transfer> transfers_;
};

}  // namespace

std::unique_ptr<Collectives> make_host_collectives(Group group) {
  if (group.size() == 1) return std::make_unique<Alone>();
  return std::make_unique<HostCollectives>(std::move(group));
}

}  // namespace lockstep
