#include "collective/reducer.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace lockstep {
namespace {

/// Up to this size, latency matters more than bytes: everyone sends everything to everyone, in one round.
constexpr size_t kSmallBytes = 2048;
/// A longer array goes in blocks, which bounds the scratch memory and keeps it in the cache.
constexpr size_t kBlockBytes = size_t{4} << 20;
/// Among many members, blocks grow so that a message is still worth its latency.
constexpr size_t kLeastMessageBytes = size_t{256} << 10;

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
void share_parts(const Communicator& communicator, const std::vector<std::span<T>>& parts,
                 const std::stop_token& stop) {
  Communicator::Outgoing outgoing(communicator.size());
  Communicator::Incoming incoming(communicator.size());
  for (int peer = 0; peer < communicator.size(); ++peer) {
    if (peer == communicator.rank()) continue;
    outgoing[peer] = std::as_bytes(parts[communicator.rank()]);
    incoming[peer] = std::as_writable_bytes(parts[peer]);
  }
  communicator.exchange(outgoing, incoming, stop);
}

/// To the nearest bf16, ties to even. A NaN stays one.
void narrow(std::span<const float> values, uint16_t* halves) {
#pragma omp simd
  for (size_t i = 0; i < values.size(); ++i) {
    const auto bits = std::bit_cast<uint32_t>(values[i]);
    halves[i] = (std::isnan(values[i]) ? 0x7FC00000U : bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
  }
}

void add_widened(const uint16_t* halves, std::span<float> sums) {
#pragma omp simd
  for (size_t i = 0; i < sums.size(); ++i) sums[i] += std::bit_cast<float>(uint32_t{halves[i]} << 16U);
}

}  // namespace

template <typename T>
void Reducer::all_reduce(std::span<T> values, Reduction reduction, const std::stop_token& stop) {
  if (values.size_bytes() <= kSmallBytes)
    return reduce_parts(std::vector(communicator_.size(), values), reduction, stop);
  constexpr size_t kBlock = kBlockBytes / sizeof(T);
  for (size_t at = 0; at < values.size(); at += kBlock) {
    const auto parts = even_parts(values.subspan(at, std::min(kBlock, values.size() - at)), communicator_.size());
    reduce_parts(parts, reduction, stop);
    share_parts(communicator_, parts, stop);
  }
}

template <typename T>
void Reducer::reduce_parts(const std::vector<std::span<T>>& parts, Reduction reduction, const std::stop_token& stop) {
  const int size = communicator_.size();
  const std::span<T> mine = parts[communicator_.rank()];
  received_.resize(std::max(received_.size(), mine.size_bytes() * size));
  const auto term = [&](int rank) {
    return rank == communicator_.rank() ? mine.data() : reinterpret_cast<T*>(received_.data()) + (rank * mine.size());
  };

  Communicator::Outgoing outgoing(size);
  Communicator::Incoming incoming(size);
  for (int peer = 0; peer < size; ++peer) {
    if (peer == communicator_.rank()) continue;
    outgoing[peer] = std::as_bytes(parts[peer]);
    incoming[peer] = std::as_writable_bytes(std::span(term(peer), mine.size()));
  }
  communicator_.exchange(outgoing, incoming, stop);

  for (int rank = 1; rank < size; ++rank) {
    combine(rank == size - 1 ? mine.data() : term(0), term(0), term(rank), mine.size(), reduction);
  }
}

template <typename T>
void Reducer::reduce_scatter(std::span<T> values, bool compress, const std::stop_token& stop) {
  const size_t each = values.size() / communicator_.size();
  const size_t block = std::max(kBlockBytes / communicator_.size(), kLeastMessageBytes) / sizeof(T);
  for (size_t at = 0; at < each; at += block) {
    std::vector<std::span<T>> parts = even_parts(values, communicator_.size());
    for (std::span<T>& part : parts) part = part.subspan(at, std::min(block, each - at));
    if constexpr (std::is_same_v<T, float>) {
      if (compress) sum_compressed_parts(parts, stop);
    }
    if (!compress) reduce_parts(parts, Reduction::sum, stop);
    parts[communicator_.rank()] = {};
    for (const std::span<T> part : parts) std::ranges::fill(part, T{0});
  }
}

/// This member's own term is not rounded, and comes first in the sum.
void Reducer::sum_compressed_parts(const std::vector<std::span<float>>& parts, const std::stop_token& stop) {
  const int size = communicator_.size();
  const size_t count = parts[0].size();
  halves_.resize(std::max(halves_.size(), count * size * 2));
  const auto room = [&](int index) { return std::span(halves_).subspan(index * count, count); };

  Communicator::Outgoing outgoing(size);
  Communicator::Incoming incoming(size);
  for (int peer = 0; peer < size; ++peer) {
    if (peer == communicator_.rank()) continue;
    narrow(parts[peer], room(peer).data());
    outgoing[peer] = std::as_bytes(room(peer));
    incoming[peer] = std::as_writable_bytes(room(size + peer));
  }
  communicator_.exchange(outgoing, incoming, stop);
  for (int peer = 0; peer < size; ++peer) {
    if (peer != communicator_.rank()) add_widened(room(size + peer).data(), parts[communicator_.rank()]);
  }
}

void Reducer::all_gather(std::span<char> bytes, const std::stop_token& stop) const {
  share_parts(communicator_, even_parts(bytes, communicator_.size()), stop);
}

template void Reducer::all_reduce(std::span<char>, Reduction, const std::stop_token&);
template void Reducer::all_reduce(std::span<int32_t>, Reduction, const std::stop_token&);
template void Reducer::all_reduce(std::span<int64_t>, Reduction, const std::stop_token&);
template void Reducer::all_reduce(std::span<float>, Reduction, const std::stop_token&);
template void Reducer::all_reduce(std::span<double>, Reduction, const std::stop_token&);
template void Reducer::reduce_scatter(std::span<float>, bool, const std::stop_token&);
template void Reducer::reduce_scatter(std::span<double>, bool, const std::stop_token&);

std::future<void> BackgroundReducer::start(std::function<void(Reducer&, const std::stop_token&)> work) {
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  Work task(std::move(work));
  std::future<void> done = task.get_future();
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(task));
  }
  queued_.notify_one();
  return done;
}

void BackgroundReducer::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (queued_.wait(lock, stop, [this] { return !queue_.empty(); }) && !stop.stop_requested()) {
    Work work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    work(reducer_, stop);
    lock.lock();
  }
}

}  // namespace lockstep
