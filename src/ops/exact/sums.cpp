#include "ops/exact/sums.h"

#include "ops/cpu/kernels/kernels.h"

namespace lockstep {

void add_on_grid(const Tensor& terms, const Grid& grid, const Tensor& sums) {
  TORCH_CHECK(terms.numel() == sums.numel());
  cpu::add_on_grid(elements<float>(terms), grid, elements<double>(sums).data());
}

void add_rows_on_grid(const Tensor& terms, std::span<const int64_t> ids, const Grid& grid, const Tensor& sums) {
  TORCH_CHECK(terms.size(0) == std::ssize(ids) && terms.size(1) == sums.size(1));
  cpu::add_rows_on_grid({elements<float>(terms).data(), terms.size(0), terms.size(1), terms.size(1)}, ids, grid,
                        elements<double>(sums).data());
}

ExactSum sum_of_squares(const Tensor& values, int64_t offset, float scale) {
  const cpu::SquareBlocks blocks = values.dim() == 2 ? cpu::SquareBlocks{values.size(1), 0, scale}
                                                     : cpu::SquareBlocks{kNormBlock, offset % kNormBlock, scale};
  if (values.scalar_type() == at::kDouble) return cpu::exact_squared_norm(elements<double>(values), blocks);
  return cpu::exact_squared_norm(elements<float>(values), blocks);
}

std::vector<double> all_reduce(std::span<const ExactSum> sums, const Group& group) {
  std::vector<double> limbs;
  for (const ExactSum& sum : sums) limbs.insert(limbs.end(), sum.limbs.begin(), sum.limbs.end());
  group.all_reduce<double>(limbs);
  std::vector<double> values(sums.size());
  for (size_t i = 0; i < values.size(); ++i) {
    ExactSum whole;
    std::copy_n(&limbs[i * whole.limbs.size()], whole.limbs.size(), whole.limbs.begin());
    values[i] = whole.value();
  }
  return values;
}

Tensor exact_squared_norm(std::span<const Tensor> parts, const Grid& grid, const Group& group) {
  ExactSum own;
  for (const Tensor& part : parts) own.add(sum_of_squares(part, 0, grid.to_reference));
  const double scale = grid.to_reference;
  return at::scalar_tensor(all_reduce({&own, 1}, group)[0] / (scale * scale), at::kDouble);
}

}  // namespace lockstep
