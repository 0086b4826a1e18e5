#pragma once

#include "ops/cuda/kernels/elements.h"

namespace lockstep::cuda {

/// One pass of AdamW over a slice, which also clears its gradient and writes its bf16 copy. A team takes a row: one of
/// a table, or else any `width` elements.
struct AdamW {
  float* value = nullptr;  ///< [size], as are the next three
  float* first = nullptr;
  float* second = nullptr;
  uint16_t* bf16_copy = nullptr;  ///< Optional.
  float* gradient = nullptr;      ///< [size], or [id_count, width] if `by_rows`
  int64_t size = 0;
  int64_t width = 0;
  bool by_rows = false;
  const int64_t* ids = nullptr;  ///< Ascending.
  int64_t id_count = 0;

  const float* gradient_scale = nullptr;
  float first_gain = 0;   ///< 1 - beta1
  float second_gain = 0;  ///< 1 - beta2
  float shrink = 1;       ///< 1 - rate * decay
  float step_size = 0;    ///< rate / (1 - beta1^t)
  float root_scale = 1;   ///< 1 / sqrt(1 - beta2^t)
  float epsilon = 0;

  int64_t teams() const { return (size + width - 1) / width; }

  template <typename Team>
  LOCKSTEP_HOST_DEVICE void operator()(const Team& team, int64_t row) const {
    float* slopes = gradient_of(row);
    const float scale = *gradient_scale;
    for (int64_t column = team.lane; column < lesser(width, size - (row * width)); column += team.size) {
      update((row * width) + column, slopes != nullptr ? slopes[column] * scale : 0);
      if (slopes != nullptr) slopes[column] = 0;
    }
  }

  /// Null where the row has none.
  LOCKSTEP_HOST_DEVICE float* gradient_of(int64_t row) const {
    if (!by_rows) return gradient + (row * width);
    int64_t low = 0;
    for (int64_t high = id_count; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (ids[middle] < row) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low < id_count && ids[low] == row ? gradient + (low * width) : nullptr;
  }

  LOCKSTEP_HOST_DEVICE void update(int64_t index, float slope) const {
    const float mean = first[index] + ((slope - first[index]) * first_gain);
    const float square = second[index] + (((slope * slope) - second[index]) * second_gain);
    const float updated = (value[index] * shrink) - (step_size * mean / ((sqrtf(square) * root_scale) + epsilon));
    first[index] = mean;
    second[index] = square;
    value[index] = updated;
    if (bf16_copy != nullptr) bf16_copy[index] = to_bf16(updated);
  }
};

}  // namespace lockstep::cuda
