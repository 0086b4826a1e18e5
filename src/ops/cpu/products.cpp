#include "ops/cpu/products.h"

#include <oneapi/dnnl/dnnl.hpp>

#include <array>
#include <map>

#include "ops/compute.h"

namespace lockstep::cpu {
namespace {

using Memory = dnnl::memory;

Memory::desc describe(const Tensor& matrix) {
  const auto type = matrix.scalar_type() == at::kBFloat16 ? Memory::data_type::bf16 : Memory::data_type::f32;
  TORCH_CHECK(matrix.is_contiguous() || (matrix.stride(0) == 1 && matrix.stride(1) == matrix.size(0)));
  return {
      {matrix.size(0), matrix.size(1)}, type, matrix.is_contiguous() ? Memory::format_tag::ab : Memory::format_tag::ba};
}

}  // namespace

class Products::Cache {
 public:
  /// Whether oneDNN has no quick product for this type on this processor. Widening to fp32 gives the same sums.
  bool must_widen(const Tensor& factor) const { return factor.scalar_type() == at::kBFloat16 && !has_bf16_; }

  void run(const Tensor& left, const Tensor& right, const Tensor& bias, const Tensor& out, bool add) {
    TORCH_CHECK(left.size(1) == right.size(0) && left.dtype() == right.dtype());
    const Key key = {
        left.size(0), left.size(1), right.size(1), left.element_size(),
        (left.is_contiguous() ? 1 : 0) | (right.is_contiguous() ? 2 : 0) | (bias.defined() ? 4 : 0) | (add ? 8 : 0)};
    auto found = compiled_.find(key);
    if (found == compiled_.end()) {
      if (compiled_.size() >= kMostShapes) compiled_.clear();
      found = compiled_.emplace(key, compile(left, right, bias, out, add)).first;
    }
    auto& [product, arguments] = found->second;
    arguments[DNNL_ARG_SRC].set_data_handle(left.data_ptr());
    arguments[DNNL_ARG_WEIGHTS].set_data_handle(right.data_ptr());
    arguments[DNNL_ARG_DST].set_data_handle(out.data_ptr());
    if (bias.defined()) arguments[DNNL_ARG_BIAS].set_data_handle(bias.data_ptr());
    product.execute(stream_, arguments);
    stream_.wait();
  }

 private:
  static constexpr size_t kMostShapes = 1024;
  using Key = std::array<int64_t, 5>;

  struct Compiled {
    dnnl::matmul product;
    std::unordered_map<int, Memory> arguments;
  };

  Compiled compile(const Tensor& left, const Tensor& right, const Tensor& bias, const Tensor& out, bool add) const {
    dnnl::primitive_attr attributes;
    if (add) {
      dnnl::post_ops after;
      after.append_sum();
      attributes.set_post_ops(after);
    }
    const Memory::desc bias_layout = bias.defined() ? describe(bias.unsqueeze(0)) : Memory::desc();
    Compiled compiled{dnnl::matmul({engine_, describe(left), describe(right), bias_layout, describe(out), attributes})};
    compiled.arguments[DNNL_ARG_SRC] = Memory(describe(left), engine_, DNNL_MEMORY_NONE);
    compiled.arguments[DNNL_ARG_WEIGHTS] = Memory(describe(right), engine_, DNNL_MEMORY_NONE);
    compiled.arguments[DNNL_ARG_DST] = Memory(describe(out), engine_, DNNL_MEMORY_NONE);
    if (bias.defined()) compiled.arguments[DNNL_ARG_BIAS] = Memory(bias_layout, engine_, DNNL_MEMORY_NONE);
    return compiled;
  }

  bool has_bf16_ = cpu_has_bf16();
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<Key, Compiled> compiled_;
};

Products::Products() : cache_(std::make_unique<Cache>()) {}
Products::~Products() = default;

Tensor Products::multiply(const Tensor& left, const Tensor& right, const Tensor& bias) {
  if (cache_->must_widen(left)) return multiply(left.to(at::kFloat), right.to(at::kFloat), bias).to(left.dtype());
  Tensor out = at::empty({left.size(0), right.size(1)}, left.options());
  if (out.numel() > 0) cache_->run(left, right, bias, out, false);
  return out;
}

void Products::accumulate(const Tensor& left, const Tensor& right, const Tensor& sums) {
  if (cache_->must_widen(left)) return accumulate(left.to(at::kFloat), right.to(at::kFloat), sums);
  if (left.numel() > 0) cache_->run(left, right, {}, sums, true);
}

}  // namespace lockstep::cpu
