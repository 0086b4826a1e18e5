#include "ops/cpu/kernels/parallel.h"

#include <omp.h>

#include <vector>

namespace lockstep::cpu {
namespace {

constexpr int64_t kSmallJob = 16384;

}  // namespace

int64_t thread_count() { return omp_get_max_threads(); }

void parallel_ranges(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body) {
#pragma omp parallel if (count * cost > kSmallJob)
  {
    const int64_t thread = omp_get_thread_num();
    const int64_t threads = omp_get_num_threads();
    body(count * thread / threads, count * (thread + 1) / threads);
  }
}

void parallel_items(int64_t count, const std::function<void(int64_t)>& body) {
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (int64_t index = 0; index < count; ++index) body(index);
}

void parallel_column_sums(int64_t rows, int64_t columns, std::initializer_list<float*> totals,
                          const std::function<void(int64_t, int64_t, float*)>& body) {
  constexpr int64_t kCacheLine = 16;  // Floats left between two threads' sums.
  const int64_t stride = (std::ssize(totals) * columns) + kCacheLine;
  const int threads = omp_get_max_threads();
  std::vector<float> sums(threads * stride);
  parallel_ranges(rows, columns,
                  [&](int64_t first, int64_t end) { body(first, end, &sums[omp_get_thread_num() * stride]); });
  for (int thread = 0; thread < threads; ++thread) {
    const float* part = &sums[thread * stride];
    for (float* total : totals) {
#pragma omp simd
      for (int64_t column = 0; column < columns; ++column) total[column] += part[column];
      part += columns;
    }
  }
}

}  // namespace lockstep::cpu
