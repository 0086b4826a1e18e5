#pragma once

#include <algorithm>
#include <cstdint>

#include "base/numbers.h"

namespace lockstep {

/// A table's size, and who holds which rows: each of a group's last `holders` ranks has one range, in order.
struct TableLayout {
  int64_t rows = 0;
  int64_t width = 0;
  int first_holder = 0;
  int holders = 1;

  /// On the servers, which are the last of the `processes`; or on all of them where there is no server.
  static TableLayout over(int64_t rows, int64_t width, int processes, int servers) {
    const int holders = servers > 0 ? servers : processes;
    return {rows, width, processes - holders, holders};
  }

  int64_t rows_per_holder() const { return divide_up(rows, holders); }
  /// `rank` holds the rows from here to `first_row(rank + 1)`, which may be none.
  int64_t first_row(int rank) const { return std::clamp<int64_t>((rank - first_holder) * rows_per_holder(), 0, rows); }
  int64_t rows_of(int rank) const { return first_row(rank + 1) - first_row(rank); }
};

}  // namespace lockstep
