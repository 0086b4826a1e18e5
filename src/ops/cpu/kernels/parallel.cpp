#include "ops/cpu/kernels/parallel.h"

#include <omp.h>

namespace lockstep::cpu {
namespace {

constexpr int64_t kSmallJob = 16384;

/// What OpenMP's count was before a SerialAten lowered it; else 0. Like that count, it belongs to a thread.
thread_local int kernel_threads = 0;

}  // namespace

int64_t thread_count() { return kernel_threads > 0 ? kernel_threads : omp_get_max_threads(); }

int64_t thread_index() { return omp_get_thread_num(); }

void parallel_ranges(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body) {
#pragma omp parallel num_threads(thread_count()) if (count * cost > kSmallJob)
  {
    const int64_t thread = omp_get_thread_num();
    const int64_t threads = omp_get_num_threads();
    body(count * thread / threads, count * (thread + 1) / threads);
  }
}

void parallel_items(int64_t count, const std::function<void(int64_t)>& body) {
#pragma omp parallel for schedule(dynamic) num_threads(thread_count()) if (count > 1)
  for (int64_t index = 0; index < count; ++index) body(index);
}

SerialAten::SerialAten() : is_outermost_(kernel_threads == 0) {
  kernel_threads = static_cast<int>(thread_count());
  omp_set_num_threads(1);
}

SerialAten::~SerialAten() {
  if (!is_outermost_) return;
  omp_set_num_threads(kernel_threads);
  kernel_threads = 0;
}

}  // namespace lockstep::cpu
