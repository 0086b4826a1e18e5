#include "cluster/reducer.h"

#include <algorithm>
#include <cmath>

namespace lockstep {
namespace {

/// Up to this size, latency matters more than bytes: everyone sends everything to everyone, in one round.
constexpr size_t kSmallBytes = 2048;
/// A longer array goes in blocks, which bounds the scratch memory and keeps it in the cache.
constexpr size_t kBlockBytes = size_t{4} << 20;

/// `out` may be `left` or `right`.
template <typename T, typename Operation>
void combine(T* out, const T* left, const T* right, size_t count, Operation operation) {
#pragma omp simd
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<T>(operation(left[i], right[i]));
}

/// A NaN on any member is a NaN in the result.
template <typename T>
void combine(T* out, const T* left, const T* right, size_t count, Reduction reduction) {
  switch (reduction) {
    case Reduction::sum:
      return combine(out, left, right, count, [](T a, T b) { return a + b; });
    case Reduction::max:
      return combine(out, left, right, count, [](T a, T b) { return b > a || std::isnan(b) ? b : a; });
    case Reduction::min:
      return combine(out, left, right, count, [](T a, T b) { return b < a || std::isnan(b) ? b : a; });
  }
}

template <typename T>
std::vector<std::span<T>> even_parts(std::span<T> values, size_t count) {
  std::vector<std::span<T>> parts;
  parts.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    parts.emplace_back(values.begin() + (values.size() * i / count),
                       values.begin() + (values.size() * (i + 1) / count));
  }
  return parts;
}

/// Fills every other member's part from its owner.
template <typename T>
void share_parts(const Link& link, const std::vector<std::span<T>>& parts, const std::stop_token& stop) {
  Link::Outgoing outgoing(link.size());
  Link::Incoming incoming(link.size());
  for (int peer = 0; peer < link.size(); ++peer) {
    if (peer == link.rank()) continue;
    outgoing[peer] = std::as_bytes(parts[link.rank()]);
    incoming[peer] = std::as_writable_bytes(parts[peer]);
  }
  link.exchange(outgoing, incoming, stop);
}

}  // namespace

template <typename T>
void Reducer::all_reduce(std::span<T> values, Reduction reduction, const std::stop_token& stop) {
  if (values.size_bytes() <= kSmallBytes) return reduce_scatter(std::vector(link_.size(), values), reduction, stop);
  constexpr size_t kBlock = kBlockBytes / sizeof(T);
  for (size_t at = 0; at < values.size(); at += kBlock) {
    const auto parts = even_parts(values.subspan(at, std::min(kBlock, values.size() - at)), link_.size());
    reduce_scatter(parts, reduction, stop);
    share_parts(link_, parts, stop);
  }
}

template <typename T>
void Reducer::reduce_scatter(const std::vector<std::span<T>>& parts, Reduction reduction, const std::stop_token& stop) {
  const int size = link_.size();
  const std::span<T> mine = parts[link_.rank()];
  received_.resize(std::max(received_.size(), mine.size_bytes() * size));
  const auto term = [&](int rank) {
    return rank == link_.rank() ? mine.data() : reinterpret_cast<T*>(received_.data()) + (rank * mine.size());
  };

  Link::Outgoing outgoing(size);
  Link::Incoming incoming(size);
  for (int peer = 0; peer < size; ++peer) {
    if (peer == link_.rank()) continue;
    outgoing[peer] = std::as_bytes(parts[peer]);
    incoming[peer] = std::as_writable_bytes(std::span(term(peer), mine.size()));
  }
  link_.exchange(outgoing, incoming, stop);

  for (int rank = 1; rank < size; ++rank) {
    combine(rank == size - 1 ? mine.data() : term(0), term(0), term(rank), mine.size(), reduction);
  }
}

template void Reducer::all_reduce(std::span<char>, Reduction, const std::stop_token&);
template void Reducer::all_reduce(std::span<int32_t>, Reduction, const std::stop_token&);
template void Reducer::all_reduce(std::span<int64_t>, Reduction, const std::stop_token&);
template void Reducer::all_reduce(std::span<float>, Reduction, const std::stop_token&);
template void Reducer::all_reduce(std::span<double>, Reduction, const std::stop_token&);

std::future<void> BackgroundSums::start(std::span<float> values) {
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  Sum sum([this, values](const std::stop_token& stop) { reducer_.all_reduce(values, Reduction::sum, stop); });
  std::future<void> done = sum.get_future();
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(sum));
  }
  queued_.notify_one();
  return done;
}

void BackgroundSums::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (queued_.wait(lock, stop, [this] { return !queue_.empty(); }) && !stop.stop_requested()) {
    Sum sum = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    sum(stop);
    lock.lock();
  }
}

}  // namespace lockstep
