#include "optim/table/sharded_table.h"

#include <cmath>

#include "base/error.h"
#include "base/memory.h"
#include "ops/cpu/kernels/kernels.h"
#include "ops/exact/sums.h"
#include "optim/table/files.h"
#include "optim/table/memory.h"

namespace lockstep {

/// An optimizer, as it treats a table's rows.
struct RowRule {
  std::string_view name;
  double default_rate;
  std::vector<std::string> state;  ///< The names of its tensors, which start at zero.
  bool by_element;                 ///< Each has the table's width, rather than one number a row.
  void (*apply)(const cpu::RowUpdate& update);

  int64_t state_width(int64_t table_width) const { return by_element ? table_width : 1; }
};

namespace {

constexpr float kStartingBound = 0.1F;

const RowRule& row_rule(std::string_view name) {
  static const std::vector<RowRule> rules = {
      {"adagrad", 0.3, {"squared_gradients"}, false, cpu::adagrad_rows},
      {"adam", 0.05, {"first_moment", "second_moment"}, true, cpu::adam_rows},
      {"sgd", 100, {}, false, cpu::sgd_rows},
  };
  const auto rule = std::ranges::find(rules, name, &RowRule::name);
  if (rule == rules.end()) reject("--table-optimizer: there is none named {}", quote(name));
  return *rule;
}

}  // namespace

ShardedTable::ShardedTable(TableLayout layout, const TableOptions& options, OptimizerOptions dense, int64_t seed,
                           Compute compute, Group group)
    : layout_(layout),
      dense_(std::move(dense)),
      random_(Random(seed)("table")),
      compute_(std::move(compute)),
      group_(std::move(group)),
      rule_(row_rule(options.optimizer)),
      rate_(options.lr.value_or(rule_.default_rate)),
      lookup_(
          layout, group_,
          [this](std::span<const int32_t> rows, cpu::PickedRows<float> to) {
            cpu::copy_rows({elements<float>(values_).data(), layout_.width, rows.data()}, to, std::ssize(rows));
          },
          compute_.grid.get()) {}

int64_t ShardedTable::row_floats() const {
  return layout_.width + (std::ssize(rule_.state) * rule_.state_width(layout_.width));
}

void ShardedTable::describe(const Log& log) const {
  log.note("table: {} x {}, by {} at a rate of {}; {} with its state, on {}", count_of(layout_.rows, "row"),
           layout_.width, rule_.name, rate_, show_bytes(layout_.rows * row_floats() * int64_t{sizeof(float)}),
           count_of(layout_.holders, layout_.first_holder > 0 ? "server" : "worker"));
}

void ShardedTable::allocate() {
  check_table_fits(layout_, row_floats(), group_);
  group_.together([&] {
    const int64_t rows = layout_.rows_of(group_.rank());
    values_ = mapped_zeros(rows, layout_.width);
    state_.resize(rule_.state.size());
    for (Tensor& state : state_) state = mapped_zeros(rows, rule_.state_width(layout_.width));
  });
}

void ShardedTable::initialize() {
  allocate();
  cpu::fill_rows(elements<float>(values_), layout_.width, layout_.first_row(group_.rank()), kStartingBound, random_);
}

Tensor ShardedTable::reduce_gradients() {
  gradient_ = lookup_.collect_gradients();
  if (compute_.exact()) return exact_squared_norm({&gradient_.values, 1}, *compute_.grid, group_);
  const double own = cpu::squared_norm(elements<float>(gradient_.values));  // The table is on the host.
  return at::scalar_tensor(group_.sum(own), at::TensorOptions(compute_.device).dtype(at::kDouble));
}

void ShardedTable::apply(const Update& update) {
  const ShardGradient gradient = std::exchange(gradient_, {});
  const double correction =
      std::sqrt(1 - std::pow(AdamStep::kBeta2, update.step)) / (1 - std::pow(AdamStep::kBeta1, update.step));
  cpu::RowUpdate rows{.rows = gradient.rows,
                      .gradients = elements<float>(gradient.values).data(),
                      .values = elements<float>(values_).data(),
                      .width = layout_.width,
                      .gradient_scale = update.gradient_scale.item<float>(),
                      .rate = static_cast<float>(rate_ * update.rate_factor),
                      .adam_epsilon = static_cast<float>(dense_.adam_epsilon),
                      .first_gain = static_cast<float>(1 - AdamStep::kBeta1),
                      .second_gain = static_cast<float>(1 - AdamStep::kBeta2),
                      .adam_correction = dense_.bias_correction ? static_cast<float>(correction) : 1};
  for (size_t i = 0; i < state_.size(); ++i) rows.state[i] = elements<float>(state_[i]).data();
  rule_.apply(rows);
}

NamedTensors ShardedTable::named_tensors() const {
  NamedTensors tensors = {{kTableTensor, values_}};
  for (size_t i = 0; i < state_.size(); ++i) tensors[rule_.state[i]] = state_[i];
  return tensors;
}

void ShardedTable::save_rows(const std::filesystem::path& folder) const {
  save_table(folder, layout_, {{kTableTensor, values_}}, group_);
}

std::vector<std::filesystem::path> ShardedTable::save(const std::filesystem::path& folder) const {
  return save_table(folder, layout_, named_tensors(), group_);
}

void ShardedTable::load(const std::filesystem::path& folder) {
  allocate();
  group_.together([&] {
    const StoredTable stored(folder, layout_.rows, layout_.width);
    for (const auto& [name, tensor] : named_tensors())
      stored.copy_range(name, layout_.first_row(group_.rank()), tensor);
  });
}

}  // namespace lockstep
