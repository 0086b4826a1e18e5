// Sums that do not depend on the order of their terms, and the column sums that use them.
#include <algorithm>
#include <mutex>
#include <vector>

#include "base/numbers.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/cpu/kernels/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/kernels/sums.cpp"
#include <hwy/foreach_target.h>

// Highway needs this after foreach_target.h.
#include "ops/cpu/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

void add_terms(const float* terms, int64_t size, Grid grid, double* sums) {
  for_lanes(size,
            [&](int64_t at, auto count) HWY_ATTR { GridSum(grid, load(terms + at, count)).add_to(sums + at, count); });
}

template <typename T>
ExactSum sum_blocks(const T* values, int64_t size, SquareBlocks blocks, int64_t first, int64_t end) {
  ExactSum total;
  for (int64_t block = first; block < end; ++block) {
    const int64_t start = std::max<int64_t>(0, (block * blocks.size) - blocks.phase);
    LaneSum sum(/*portable=*/true);
    for_lanes(std::min(size, ((block + 1) * blocks.size) - blocks.phase) - start, [&](int64_t at, auto count) HWY_ATTR {
      const Vector value = hn::Mul(load(values + start + at, count), splat(blocks.scale));
      sum.add_product(value, value);
    });
    total.add(sum.total());
  }
  return total;
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(add_terms);

namespace {

template <typename T, typename Kernel>
ExactSum sum_in_parallel(std::span<const T> values, SquareBlocks blocks, Kernel kernel) {
  ExactSum total;
  std::mutex mutex;
  const int64_t size = std::ssize(values);
  parallel_ranges(divide_up(size + blocks.phase, blocks.size), blocks.size, [&](int64_t first, int64_t end) {
    const ExactSum own = kernel(values.data(), size, blocks, first, end);
    const std::scoped_lock lock(mutex);
    total.add(own);
  });
  return total;
}

/// Calls `body(first, end, sums)` for one range of [0, count) on each thread, with zeros of its own, and adds those to
/// `totals`. The threads divide the columns for that, so that nothing serial grows with them.
template <typename T, typename Body>
void sum_over_threads(int64_t count, int64_t cost, int64_t columns, std::initializer_list<void*> totals,
                      const Body& body) {
  std::vector<std::vector<T>> parts(thread_count());
  parallel_ranges(count, cost, [&](int64_t first, int64_t end) {
    if (first == end) return;
    parts[thread_index()].resize(totals.size() * columns);
    body(first, end, parts[thread_index()].data());
  });
  std::erase(parts, std::vector<T>());
  parallel_ranges(columns, std::ssize(parts) * std::ssize(totals), [&](int64_t first, int64_t end) {
    for (const std::vector<T>& own : parts) {
      for (const T* part = own.data(); void* total : totals) {
#pragma omp simd
        for (int64_t column = first; column < end; ++column) static_cast<T*>(total)[column] += part[column];
        part += columns;
      }
    }
  });
}

/// Each run of rows from a chunk's start gives a term, whichever thread takes it.
void sum_columns_by_chunk(int64_t rows, int64_t columns, const Summation& summation,
                          std::initializer_list<void*> totals, const RowSummer& body) {
  constexpr int64_t kRowsInTerm = 16;  // A batch of 32 sentences then has about one for each of 64 threads.
  std::vector<int64_t> starts = {0};
  const auto reach = [&](int64_t end) {
    while (starts.back() < end) starts.push_back(std::min(end, starts.back() + kRowsInTerm));
  };
  std::ranges::for_each(summation.chunks, reach);
  reach(rows);
  const auto add_range = [&](int64_t first, int64_t end, double* sums) {
    std::vector<float> term(totals.size() * columns);
    for (int64_t i = first; i < end; ++i) {
      std::ranges::fill(term, 0.0F);
      body(starts[i], starts[i + 1], term.data());
      HWY_DYNAMIC_DISPATCH(add_terms)(term.data(), std::ssize(term), *summation.grid, sums);
    }
  };
  sum_over_threads<double>(std::ssize(starts) - 1, kRowsInTerm * columns, columns, totals, add_range);
}

}  // namespace

void sum_columns(int64_t rows, int64_t columns, const Summation& summation, std::initializer_list<void*> totals,
                 const RowSummer& body) {
  if (summation.grid == nullptr) return sum_over_threads<float>(rows, columns, columns, totals, body);
  sum_columns_by_chunk(rows, columns, summation, totals, body);
}

void add_on_grid(std::span<const float> terms, const Grid& grid, double* sums) {
  parallel_ranges(std::ssize(terms), 1, [&](int64_t first, int64_t end) {
    HWY_DYNAMIC_DISPATCH(add_terms)(terms.data() + first, end - first, grid, sums + first);
  });
}

void add_rows_on_grid(Matrix terms, std::span<const int64_t> ids, const Grid& grid, double* sums) {
  // Ids repeat, so the threads divide the columns, by whole cache lines.
  constexpr int64_t kColumns = 16;
  const auto kernel = HWY_DYNAMIC_POINTER(add_terms);
  parallel_ranges(divide_up(terms.columns, kColumns), kColumns * terms.rows, [&](int64_t first, int64_t end) {
    const int64_t column = std::min(terms.columns, first * kColumns);
    const int64_t count = std::min(terms.columns, end * kColumns) - column;
    for (int64_t row = 0; row < terms.rows; ++row)
      kernel(terms.row<float>(row) + column, count, grid, sums + (ids[row] * terms.columns) + column);
  });
}

ExactSum exact_squared_norm(std::span<const float> values, SquareBlocks blocks) {
  HWY_EXPORT_T(kernel, sum_blocks<float>);
  return sum_in_parallel(values, blocks, HWY_DYNAMIC_POINTER_T(kernel));
}

ExactSum exact_squared_norm(std::span<const double> values, SquareBlocks blocks) {
  HWY_EXPORT_T(kernel, sum_blocks<double>);
  return sum_in_parallel(values, blocks, HWY_DYNAMIC_POINTER_T(kernel));
}

}  // namespace lockstep::cpu
#endif
