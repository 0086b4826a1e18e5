#include "ops/cuda/collectives.h"

#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <deque>
#include <numeric>

#include "ops/cuda/binding.h"
#include "ops/cuda/nccl.h"

namespace lockstep::cuda {
namespace {

c10::Event event_after(const c10::Stream& stream) {
  c10::Event event(stream.device_type());
  event.record(stream);
  return event;
}

class StagedCollectives : public Collectives {
 public:
  explicit StagedCollectives(const Group& group) : host_(make_host_collectives(group)) {}

  void start_reduce_scatter(const Tensor& bucket, bool compress) override {
    stage(bucket, [this, compress](const Tensor& copy) { host_->start_reduce_scatter(copy, compress); });
  }

  void start_all_gather(const Tensor& bucket) override {
    stage(bucket, [this](const Tensor& copy) { host_->start_all_gather(copy); });
  }

  void finish() override {
    while (sent_ < transfers_.size()) send_next();
    host_->finish();
    for (const Transfer& transfer : transfers_) transfer.bucket.copy_(transfer.copy, /*non_blocking=*/true);
    transfers_.clear();
    sent_ = 0;
  }

  Tensor exchange_rows(const Tensor& rows, std::span<const int64_t> sent, std::span<const int64_t> received) override {
    return to_device(host_->exchange_rows(rows.cpu(), sent, received), rows.device());
  }

  Tensor sum(const Tensor& values) override { return to_device(host_->sum(values.cpu()), values.device()); }

 private:
  using Send = std::function<void(const Tensor& copy)>;

  struct Transfer {
    Tensor bucket;
    Tensor copy;
    c10::Event copied;
    Send send;
  };

  /// Hands MPI only the buckets that have arrived, so that the backward pass never waits here.
  void stage(const Tensor& bucket, Send send) {
    const Tensor copy = at::empty(bucket.sizes(), at::dtype(bucket.dtype()).pinned_memory(true));
    copy.copy_(bucket, /*non_blocking=*/true);
    transfers_.push_back({bucket, copy, event_after(current_stream(bucket.device())), std::move(send)});
    while (sent_ < transfers_.size() && transfers_[sent_].copied.query()) send_next();
  }

  void send_next() {
    const Transfer& transfer = transfers_[sent_++];
    transfer.copied.synchronize();
    transfer.send(transfer.copy);
  }

  std::unique_ptr<Collectives> host_;
  std::deque<Transfer> transfers_;
  size_t sent_ = 0;
};

/// LibTorch reuses memory in the order of the stream that it was taken on. So a temporary that lives past a call is
/// made on our stream, and one made on the caller's is used only in a call that ends with `finish`.
class NcclCollectives : public Collectives {
 public:
  NcclCollectives(const Group& group, at::Device device)
      : rank_(group.rank()),
        size_(group.size()),
        stream_(c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, /*isHighPriority=*/true)) {
    std::string id;
    group.together([&] { id = group.leads() ? new_nccl_id() : ""; });
    id = group.broadcast(id);
    group.together([&] {
      const c10::StreamGuard guard(stream_);
      nccl_ = join_nccl(id, rank_, size_, device.index(), stream_.native_handle());
    });
  }

  void start_reduce_scatter(const Tensor& bucket, bool compress) override {
    const c10::StreamGuard guard(after_caller());
    const Tensor parts = bucket.view({size_, -1});
    if (compress) {
      add_compressed(parts);
    } else {
      nccl_->reduce_scatter(pointer<float>(parts), parts.size(1));
    }
    parts.slice(0, 0, rank_).zero_();
    parts.slice(0, rank_ + 1).zero_();
  }

  void start_all_gather(const Tensor& bucket) override {
    const c10::StreamGuard guard(after_caller());
    nccl_->all_gather(memory_of(bucket), bucket.nbytes() / size_);
  }

  void finish() override { event_after(stream_).block(current_stream(stream_.device())); }

  Tensor exchange_rows(const Tensor& rows, std::span<const int64_t> sent, std::span<const int64_t> received) override {
    Tensor came = at::empty({std::reduce(received.begin(), received.end()), rows.size(1)}, rows.options());
    const auto in_bytes = [&](std::span<const int64_t> counts) {
      std::vector<size_t> sizes(counts.begin(), counts.end());
      for (size_t& size : sizes) size *= rows.size(1) * rows.element_size();
      return sizes;
    };
    {
      const c10::StreamGuard guard(after_caller());
      nccl_->all_to_all(memory_of(rows), in_bytes(sent), memory_of(came), in_bytes(received));
    }
    finish();
    return came;
  }

  /// Each member adds the terms itself, which gives the same bits whichever algorithm NCCL picks.
  Tensor sum(const Tensor& values) override {
    const Tensor terms = values.flatten().repeat({size_, 1});
    start_all_gather(terms);
    finish();
    return terms.sum(0).view(values.sizes());
  }

 private:
  /// Our stream, made to wait for what the caller has queued so far.
  c10::Stream after_caller() const {
    event_after(current_stream(stream_.device())).block(stream_);
    return stream_;
  }

  /// NCCL's own reduction would round every partial sum to bf16. As under MPI, this member's term is not rounded.
  void add_compressed(const Tensor& parts) const {
    const Tensor leaving = parts.to(at::kBFloat16);
    const Tensor came = at::empty_like(leaving);
    const std::vector<size_t> sizes(size_, leaving.nbytes() / size_);
    nccl_->all_to_all(memory_of(leaving), sizes, memory_of(came), sizes);
    came[rank_].zero_();
    parts[rank_].add_(came.sum(0, /*keepdim=*/false, at::kFloat));
  }

  int rank_;
  int size_;
  c10::Stream stream_;
  std::unique_ptr<Nccl> nccl_;
};

/// The values are small whole numbers, so neither bf16 nor the order of a sum changes them.
std::vector<Tensor> try_each(Collectives& collectives, const Group& group, at::Device device) {
  constexpr int64_t kPart = 384;
  const auto own = [&](int64_t count, at::ScalarType type) {
    return to_device((at::arange(count) * 3).add(group.rank() * 7).remainder(101).to(type), device);
  };
  const int64_t size = kPart * group.size();
  std::vector<Tensor> results = {own(size, at::kFloat), own(size, at::kFloat), own(size, at::kBFloat16)};
  collectives.start_reduce_scatter(results[0], false);
  collectives.start_reduce_scatter(results[1], true);
  collectives.start_all_gather(results[2]);
  collectives.finish();

  // Each pair of members exchanges the same number of rows in both directions; for some pairs that is 0.
  std::vector<int64_t> counts(group.size());
  for (int peer = 0; peer < group.size(); ++peer) counts[peer] = (peer + group.rank() + 2) % 3;
  const int64_t rows = std::reduce(counts.begin(), counts.end());
  results.push_back(collectives.exchange_rows(own(rows * 5, at::kFloat).view({rows, 5}), counts, counts));
  results.push_back(collectives.sum(own(3, at::kDouble)));
  for (Tensor& result : results) result = result.cpu();
  return results;
}

}  // namespace

std::unique_ptr<Collectives> make_staged_collectives(const Group& group) {
  if (group.size() == 1) return make_host_collectives(group);
  return std::make_unique<StagedCollectives>(group);
}

std::unique_ptr<Collectives> make_nccl_collectives(const Group& group, at::Device device) {
  return std::make_unique<NcclCollectives>(group, device);
}

bool matches_mpi(Collectives& collectives, const Group& group, at::Device device) {
  const std::vector<Tensor> expected = try_each(*make_host_collectives(group), group, at::kCPU);
  const bool same = std::ranges::equal(try_each(collectives, group, device), expected, &Tensor::equal);
  return group.max<int32_t>(same ? 0 : 1) == 0;
}

}  // namespace lockstep::cuda
