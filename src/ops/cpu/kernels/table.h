#pragma once

#include <cstdint>
#include <span>

#include "base/random.h"

/// Kernels on the scattered rows of a large fp32 matrix in host memory, each parallel over the OpenMP pool.
namespace lockstep::cpu {

/// Some rows of a row-major matrix: those that `picks` lists, or without it the first ones in order.
template <typename T>
struct PickedRows {
  T* matrix = nullptr;
  int64_t width = 0;
  const int32_t* picks = nullptr;

  T* operator[](int64_t index) const { return matrix + ((picks != nullptr ? picks[index] : index) * width); }
};

/// In both, the rows of `to` must be distinct.
void copy_rows(PickedRows<const float> from, PickedRows<float> to, int64_t count);
void add_rows(PickedRows<const float> from, PickedRows<float> to, int64_t count);

/// Fills a table's rows from `first_row` on, uniformly within ±`bound`. A value depends on its row and column alone.
void fill_rows(std::span<float> values, int64_t width, int64_t first_row, float bound, Random random);

/// An optimizer's step on some rows.
struct RowUpdate {
  std::span<const int32_t> rows;     ///< Distinct.
  const float* gradients = nullptr;  ///< [rows.size(), width]
  float* values = nullptr;           ///< [all rows, width]
  float* state[2] = {};              ///< The optimizer's state, as each function below describes it.
  int64_t width = 0;
  float gradient_scale = 1;
  float rate = 0;
  float adam_epsilon = 0;
  float first_gain = 0;       ///< 1 - beta1
  float second_gain = 0;      ///< 1 - beta2
  float adam_correction = 1;  ///< sqrt(1 - beta2^t) / (1 - beta1^t)
};

/// No state.
void sgd_rows(const RowUpdate& update);
/// One number a row: the sum over its updates of the gradient's mean square.
void adagrad_rows(const RowUpdate& update);
/// Two moments of the table's shape, unchanged in a row that is not updated. This is PyTorch's SparseAdam.
void adam_rows(const RowUpdate& update);

}  // namespace lockstep::cpu
