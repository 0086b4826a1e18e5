#include "optim/table/lookup.h"

#include <numeric>

#include "graph/distinct.h"
#include "ops/autograd.h"
#include "ops/exact/sums.h"

namespace lockstep {
namespace {

template <typename T = float>
cpu::PickedRows<T> rows_in(const Tensor& matrix, const int32_t* picks = nullptr) {
  return {elements<float>(matrix).data(), matrix.size(1), picks};
}

}  // namespace

TableLookup::TableLookup(TableLayout layout, Group group, ShardReader read, const Grid* grid)
    : layout_(layout),
      group_(std::move(group)),
      read_(std::move(read)),
      grid_(grid),
      anchor_(at::zeros({}).requires_grad_()) {}

void TableLookup::fetch(std::span<const std::span<const int32_t>> parts) {
  const std::span<const int32_t> ids = merge_parts(parts);
  route(ids);
  asked_ = group_.all_to_all<int32_t>(others_.rows, other_counts_);
  const Tensor reply = at::empty({std::ssize(asked_.values), layout_.width});
  read_(asked_.values, rows_in(reply));
  const std::vector<float> arrived = exchange_rows(reply, asked_.counts);

  fetched_.reset();  // So that the new rows can take the old ones' memory.
  fetched_ = at::empty({std::ssize(ids), layout_.width});
  gradient_.reset();
  cpu::copy_rows({arrived.data(), layout_.width}, rows_in(fetched_, others_.places.data()), std::ssize(others_.rows));
  read_(own_.rows, rows_in(fetched_, own_.places.data()));
}

std::span<const int32_t> TableLookup::merge_parts(std::span<const std::span<const int32_t>> parts) {
  merged_ids_.clear();
  part_places_.clear();
  if (parts.size() == 1) return parts[0];
  std::vector<int32_t> places;
  for (const std::span<const int32_t> part : parts) places.insert(places.end(), part.begin(), part.end());
  index_distinct(places, merged_ids_, layout_.rows);
  for (auto next = places.begin(); const std::span<const int32_t> part : parts) {
    part_places_.emplace_back(next, next + std::ssize(part));
    next += std::ssize(part);
  }
  return merged_ids_;
}

void TableLookup::route(std::span<const int32_t> ids) {
  const auto per_holder = static_cast<int32_t>(layout_.rows_per_holder());
  std::vector<Route> routes(group_.size());
  for (int32_t place = 0; place < std::ssize(ids); ++place) {
    Route& route = routes[layout_.first_holder + (ids[place] / per_holder)];
    route.rows.push_back(ids[place] % per_holder);
    route.places.push_back(place);
  }
  own_ = std::exchange(routes[group_.rank()], {});
  others_ = {};
  other_counts_.clear();
  for (const Route& route : routes) {
    others_.rows.insert(others_.rows.end(), route.rows.begin(), route.rows.end());
    others_.places.insert(others_.places.end(), route.places.begin(), route.places.end());
    other_counts_.push_back(std::ssize(route.rows));
  }
}

/// Sends the first `counts[0]` rows to rank 0, and so on.
std::vector<float> TableLookup::exchange_rows(const Tensor& rows, std::vector<int64_t> counts) const {
  for (int64_t& count : counts) count *= layout_.width;
  return group_.all_to_all<float>(elements<float>(rows), counts).values;
}

Tensor TableLookup::rows(size_t part) {
  Tensor result = fetched_.detach();
  if (!part_places_.empty()) {
    const std::vector<int32_t>& places = part_places_[part];
    result = at::empty({std::ssize(places), layout_.width});
    cpu::copy_rows(rows_in<const float>(fetched_, places.data()), rows_in(result), std::ssize(places));
  }
  return with_backward(std::move(result), {anchor_}, [this, part](const Tensor& gradient) {
    add_gradient(part, gradient);
    return std::vector<Tensor>{};
  });
}

void TableLookup::add_gradient(size_t part, const Tensor& gradient) {
  if (grid_ != nullptr) {
    std::vector<int64_t> places(gradient.size(0));
    std::iota(places.begin(), places.end(), 0);
    if (!part_places_.empty()) std::ranges::copy(part_places_[part], places.begin());
    if (!gradient_.defined()) gradient_ = at::zeros_like(fetched_, at::kDouble);
    return add_rows_on_grid(gradient, places, *grid_, gradient_);
  }
  if (part_places_.empty()) {
    gradient_ = gradient_.defined() ? gradient_ + gradient : gradient;
    return;
  }
  if (!gradient_.defined()) gradient_ = at::zeros_like(fetched_);
  cpu::add_rows(rows_in<const float>(gradient), rows_in(gradient_, part_places_[part].data()), gradient.size(0));
}

ShardGradient TableLookup::collect_gradients() {
  if (grid_ != nullptr) return collect_exact_gradients();
  const Tensor gradient = gradient_.defined() ? std::exchange(gradient_, {}) : at::zeros_like(fetched_);
  const Tensor leaving = at::empty({std::ssize(others_.rows), layout_.width});
  cpu::copy_rows(rows_in<const float>(gradient, others_.places.data()), rows_in(leaving), leaving.size(0));
  const std::vector<float> arrived = exchange_rows(leaving, other_counts_);
  if (others_.rows.empty() && arrived.empty()) return {own_.rows, gradient};
  return sum_gradients(gradient, arrived);
}

ShardGradient TableLookup::collect_exact_gradients() {
  const Tensor gradient = gradient_.defined() ? std::exchange(gradient_, {}) : at::zeros_like(fetched_, at::kDouble);
  const auto rows_at = [&](const Route& route) { return gradient.index_select(0, to_tensor(route.places, at::kCPU)); };
  std::vector<int64_t> counts = other_counts_;
  for (int64_t& count : counts) count *= layout_.width;
  const std::vector<double> arrived = group_.all_to_all<double>(elements<double>(rows_at(others_)), counts).values;

  ShardGradient sums{.rows = own_.rows};
  std::vector<int32_t> places = asked_.values;
  index_distinct(places, sums.rows, layout_.rows_per_holder());
  sums.values = at::constant_pad_nd(rows_at(own_), {0, 0, 0, std::ssize(sums.rows) - std::ssize(own_.rows)})
                    .index_add_(0, to_tensor(places, at::kCPU),
                                to_tensor(arrived, at::kCPU).view({std::ssize(places), layout_.width}))
                    .to(at::kFloat);
  return sums;
}

/// The holder's own gradients come first and the others' in rank order, so every run sums in the same order.
ShardGradient TableLookup::sum_gradients(const Tensor& own, const std::vector<float>& arrived) const {
  ShardGradient sums{.rows = own_.rows};
  std::vector<int32_t> places = asked_.values;
  index_distinct(places, sums.rows, layout_.rows_per_holder());
  sums.values = at::empty({std::ssize(sums.rows), layout_.width});
  cpu::copy_rows(rows_in<const float>(own, own_.places.data()), rows_in(sums.values), std::ssize(own_.rows));
  sums.values.slice(0, std::ssize(own_.rows)).zero_();
  for (int64_t first = 0; const int64_t count : asked_.counts) {
    cpu::add_rows({arrived.data() + (first * layout_.width), layout_.width},
                  rows_in(sums.values, places.data() + first), count);
    first += count;
  }
  return sums;
}

}  // namespace lockstep
