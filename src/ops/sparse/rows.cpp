#include "ops/sparse/rows.h"

#include <algorithm>
#include <bit>

#include "ops/autograd.h"
#include "ops/exact/sums.h"
#include "ops/operations.h"

namespace lockstep {

int64_t round_rows(int64_t rows) {
  if (rows <= 64) return rows;
  const auto unit = std::max<int64_t>(16, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(rows)) / 32));
  return (rows + unit - 1) / unit * unit;
}

Tensor lookup(Parameter& table, std::vector<int64_t> ids) {
  if (table.bring_up_to_date) table.bring_up_to_date(ids);
  const Tensor index = to_tensor(ids, table.value.device());
  return with_backward(table.current().index_select(0, index).to(at::kFloat), {table.value},
                       [&table, index, ids = std::move(ids)](const Tensor& gradient) mutable {
                         if (table.by_rows) {
                           table.row_gradients.push_back({std::move(ids), gradient});
                         } else if (table.grid != nullptr) {
                           add_rows_on_grid(gradient, ids, *table.grid, table.exact_gradient);
                         } else {
                           table.value.grad().index_add_(0, index, gradient);
                         }
                         return std::vector<Tensor>{};
                       });
}

RowGradient merge_rows(const std::vector<RowGradient>& gradients, const Parameter& table) {
  std::vector<int64_t> ids;
  for (const RowGradient& gradient : gradients) ids.insert(ids.end(), gradient.ids.begin(), gradient.ids.end());
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());

  const Tensor sums = at::zeros({std::ssize(ids), table.value.size(1)},
                                table.value.options().dtype(table.grid != nullptr ? at::kDouble : at::kFloat));
  for (const RowGradient& gradient : gradients) {
    std::vector<int64_t> places = gradient.ids;
    for (int64_t& id : places) id = std::ranges::lower_bound(ids, id) - ids.begin();
    if (gradient.values.dtype() == sums.dtype()) {
      sums.index_add_(0, to_tensor(places, sums.device()), gradient.values);
    } else {
      add_rows_on_grid(gradient.values, places, *table.grid, sums);
    }
  }
  return {std::move(ids), sums};
}

}  // namespace lockstep
