#include "models/gnn/projection.h"

#include <cmath>
#include <numeric>

#include "ops/sparse/sparse.h"

namespace lockstep {

Tensor NodeInputs::gather_dense(SparseMatrix matrix) const {
  if (kept != nullptr) matrix = kept->redirect(std::move(matrix));
  return operations.sparse_matmul(std::move(matrix), dense, dropout);
}

Projection::Projection(Weights& weights, const std::string& name, InputWidths inputs, int64_t outputs, Bias bias)
    : compute_(weights.compute()) {
  const auto add = [&](const char* suffix, at::IntArrayRef shape, const Initializer& initial) {
    return &weights.add({name + suffix}, shape, initial, IfMissing::refuse);
  };
  const auto scaled_for = [](int64_t width) { return uniform_values(1 / std::sqrt(width)); };
  if (inputs.dense > 0) {
    dense_.weight = add(".weight", {outputs, inputs.dense}, scaled_for(inputs.dense));
    weights.prepare_for_matmul(*dense_.weight);
  }
  if (inputs.sparse > 0) sparse_ = add(".sparse_weight", {inputs.sparse, outputs}, scaled_for(inputs.sparse));
  if (bias == Bias::with) dense_.bias = add(".bias", {outputs}, constant_values(0));
}

Tensor Projection::of_dense(const Tensor& x) const {
  return compute_.operations->linear(x.to(compute_.precision), dense_).to(at::kFloat);
}

Tensor Projection::of_sparse(const SparseMatrix& x, int64_t count) const {
  SparseMatrix first{.starts = {x.starts.begin(), x.starts.begin() + count + 1},
                     .columns = {x.columns.begin(), x.columns.begin() + x.starts[count]},
                     .values = {x.values.begin(), x.values.begin() + x.starts[count]}};
  first.pad_to(round_rows(count));
  const Tensor term = sparse_matmul(std::move(first), sparse_->value);
  return dense_.weight == nullptr && dense_.bias != nullptr ? term + dense_.bias->value : term;
}

Tensor Projection::of(const NodeInputs& x, int64_t count) const {
  return add_terms(x.dense.defined() ? of_dense(x.gather_dense(pick_first(count))) : Tensor(),
                   x.sparse != nullptr ? of_sparse(*x.sparse, count) : Tensor());
}

SparseMatrix pick_first(int64_t count) {
  SparseMatrix picks{.starts = std::vector<int64_t>(count + 1),
                     .columns = std::vector<int32_t>(count),
                     .values = std::vector<float>(count, 1)};
  std::iota(picks.starts.begin(), picks.starts.end(), 0);
  std::iota(picks.columns.begin(), picks.columns.end(), 0);
  picks.pad_to(round_rows(count));
  return picks;
}

Tensor add_terms(const Tensor& first, const Tensor& second) {
  if (!first.defined()) return second;
  return second.defined() ? first + second : first;
}

}  // namespace lockstep
