#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "collective/communicator.h"
#include "collective/group.h"

namespace lockstep {

/// Reduces arrays over a Communicator. Every element is combined in rank order, so its value depends on neither the
/// length of the array, nor its place there, nor which message came first.
class Reducer {
 public:
  explicit Reducer(const Communicator& communicator) : communicator_(communicator) {}

  template <typename T>
  void all_reduce(std::span<T> values, Reduction reduction, const std::stop_token& stop = {});
  /// As Group's `start_reduce_scatter` and `start_all_gather`.
  template <typename T>
  void reduce_scatter(std::span<T> values, bool compress, const std::stop_token& stop);
  void all_gather(std::span<char> bytes, const std::stop_token& stop) const;

 private:
  /// Sends `parts[r]` to each rank r, and replaces this member's part by its reduction with those that come.
  template <typename T>
  void reduce_parts(const std::vector<std::span<T>>& parts, Reduction reduction, const std::stop_token& stop);
  void sum_compressed_parts(const std::vector<std::span<float>>& parts, const std::stop_token& stop);

  const Communicator& communicator_;
  std::vector<std::byte> received_;  ///< Kept between calls, to spare the page faults.
  std::vector<uint16_t> halves_;     ///< Likewise: the bf16 terms that go to each rank, then those that come.
};

/// A Reducer on a thread of its own, first come first served, since MPI moves data only while something calls it.
class BackgroundReducer {
 public:
  explicit BackgroundReducer(Communicator communicator) : communicator_(std::move(communicator)) {}

  std::future<void> start(std::function<void(Reducer&, const std::stop_token&)> work);

 private:
  using Work = std::packaged_task<void(Reducer&, const std::stop_token&)>;
  void serve(const std::stop_token& stop);

  Communicator communicator_;
  Reducer reducer_{communicator_};
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<Work> queue_;
  std::jthread thread_;  ///< Started by the first work. Last, so that it ends before what it uses.
};

}  // namespace lockstep
