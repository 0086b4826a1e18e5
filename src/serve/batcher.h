#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "lockstep/options.h"

namespace lockstep {

/// Joins the inputs of many callers into batches, in order of arrival, and computes those on one thread. It never waits
/// for a batch to fill: batches grow by themselves when inputs come faster than they are computed.
class Batcher {
 public:
  /// Gives an answer for each input. Inputs share a batch only if they have the same Work object.
  using Work = std::function<std::vector<Json>(const std::vector<Json>& inputs)>;

  /// `capacity` counts the inputs that wait or are being computed.
  Batcher(int64_t batch_size, int64_t capacity);

  /// Waits for the answers to one input or more, and throws what `work` did. Throws a Refusal at once if there is no
  /// room for them all.
  std::vector<Json> run(const Work& work, std::vector<Json> inputs);

  int64_t held() const;

 private:
  struct Item {
    const Work* work;
    Json input;
    std::promise<Json> answer;
  };

  /// Waits for some. None, once it is told to stop and none is left.
  std::vector<Item> take_batch(const std::stop_token& stop);
  void compute(std::vector<Item>& batch);

  const int64_t batch_size_;
  const int64_t capacity_;
  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Item> waiting_;
  int64_t held_ = 0;
  std::jthread thread_;  ///< Last, so that it ends before the rest goes.
};

}  // namespace lockstep
