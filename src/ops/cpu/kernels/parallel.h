#pragma once

#include <cstdint>
#include <functional>

namespace lockstep::cpu {

int64_t thread_count();
/// Of the calling thread, within the `body` of one of these.
int64_t thread_index();

/// Calls `body(first, end)` for one range of [0, count) on each thread. `cost` is roughly the elements in an item: a
/// small job stays on the calling thread.
void parallel_ranges(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body);

/// Calls `body(index)` for each index in [0, count), on whichever thread is free.
void parallel_items(int64_t count, const std::function<void(int64_t)>& body);

/// While one lives, LibTorch computes on the calling thread alone, so that where it cuts its sums and its vector loops
/// follows from the shapes. Our own kernels keep all their threads.
class SerialAten {
 public:
  SerialAten();
  ~SerialAten();
  SerialAten(const SerialAten&) = delete;
  SerialAten& operator=(const SerialAten&) = delete;

 private:
  bool is_outermost_;
};

}  // namespace lockstep::cpu
