#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <future>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "cluster/group.h"
#include "cluster/link.h"

namespace lockstep {

/// Reduces arrays over a Link. Every element is combined in rank order, so its value depends on neither the length of
/// the array, nor its place there, nor which message came first.
class Reducer {
 public:
  explicit Reducer(const Link& link) : link_(link) {}

  template <typename T>
  void all_reduce(std::span<T> values, Reduction reduction, const std::stop_token& stop = {});

 private:
  /// Sends `parts[r]` to each rank r, and replaces this member's part by its reduction with those that come.
  template <typename T>
  void reduce_scatter(const std::vector<std::span<T>>& parts, Reduction reduction, const std::stop_token& stop);

  const Link& link_;
  std::vector<std::byte> received_;  ///< Kept between calls, to spare the page faults.
};

/// Sums arrays on a thread of its own, first come first served, since MPI moves data only while something calls it.
class BackgroundSums {
 public:
  explicit BackgroundSums(Link link) : link_(std::move(link)) {}

  std::future<void> start(std::span<float> values);

 private:
  using Sum = std::packaged_task<void(const std::stop_token&)>;
  void serve(const std::stop_token& stop);

  Link link_;
  Reducer reducer_{link_};
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<Sum> queue_;
  std::jthread thread_;  ///< Started by the first sum. Last, so that it ends before what it uses.
};

}  // namespace lockstep
