#include "ops/rows.h"

#include <algorithm>
#include <bit>

#include "ops/autograd.h"
#include "ops/operations.h"

namespace lockstep {

int64_t round_rows(int64_t rows) {
  if (rows <= 64) return rows;
  const auto unit = std::max<int64_t>(16, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(rows)) / 32));
  return (rows + unit - 1) / unit * unit;
}

Tensor lookup(Parameter& table, const Tensor& ids) {
  return with_backward(table.value.detach().index_select(0, ids), {table.value}, [&table, ids](const Tensor& gradient) {
    if (table.by_rows) {
      table.row_gradients.push_back({ids, gradient});
    } else {
      table.value.grad().index_add_(0, ids, gradient);
    }
    return std::vector<Tensor>{};
  });
}

RowGradient merge_rows(const std::vector<RowGradient>& gradients, const Tensor& ids, int64_t width) {
  Tensor sums = at::zeros({ids.size(0), width}, ids.options().dtype(at::kFloat));
  for (const RowGradient& gradient : gradients)
    sums.index_add_(0, at::searchsorted(ids, gradient.ids), gradient.values);
  return {ids, sums};
}

Tensor take_gradient(Parameter& parameter, const Tensor& scale) {
  if (!parameter.by_rows) {
    Tensor gradient = parameter.value.grad() * scale;
    parameter.value.grad().zero_();
    return gradient;
  }
  Tensor gradient = at::zeros_like(parameter.value);
  for (const RowGradient& rows : parameter.row_gradients) gradient.index_add_(0, rows.ids, rows.values * scale);
  parameter.row_gradients.clear();
  return gradient;
}

}  // namespace lockstep
