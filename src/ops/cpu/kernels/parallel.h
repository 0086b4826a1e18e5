#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>

namespace lockstep::cpu {

int64_t thread_count();

/// Calls `body(first, end)` for one range of [0, count) on each thread. `cost` is roughly the elements in an item: a
/// small job stays on the calling thread.
void parallel_ranges(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body);

/// Calls `body(index)` for each index in [0, count), on whichever thread is free.
void parallel_items(int64_t count, const std::function<void(int64_t)>& body);

/// As parallel_ranges over `rows`, where `body` also adds to its own zeroed sums, [totals, columns]. Those are then
/// added to `totals` in the order of the threads, so the result is the same from run to run.
void parallel_column_sums(int64_t rows, int64_t columns, std::initializer_list<float*> totals,
                          const std::function<void(int64_t, int64_t, float*)>& body);

}  // namespace lockstep::cpu
