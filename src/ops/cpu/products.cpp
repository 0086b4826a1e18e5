#include "ops/cpu/products.h"

#include <ATen/Context.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <array>
#include <map>

#include "ops/compute.h"
#include "ops/cpu/kernels.h"

namespace lockstep::cpu {
namespace {

using Memory = dnnl::memory;

bool is_row_major_or_transposed(const Tensor& matrix) {
  return matrix.is_contiguous() || (matrix.stride(0) == 1 && matrix.stride(1) == matrix.size(0));
}

Memory::desc describe(const Tensor& matrix) {
  const auto type = matrix.scalar_type() == at::kBFloat16 ? Memory::data_type::bf16 : Memory::data_type::f32;
  return {
      {matrix.size(0), matrix.size(1)}, type, matrix.is_contiguous() ? Memory::format_tag::ab : Memory::format_tag::ba};
}

/// oneDNN reads a row-major fp32 right factor where it lies, and long rows then share cache sets, which can halve the
/// product's speed. Every other kind it copies by itself.
bool gains_from_packing(const Tensor& left, const Tensor& right) {
  return right.scalar_type() == at::kFloat && right.is_contiguous() && right.size(1) >= 768 && left.size(0) >= 256;
}

Matrix rows_of(const Tensor& matrix) {
  TORCH_CHECK(matrix.is_contiguous());
  return {matrix.data_ptr(), matrix.size(0), matrix.size(1), matrix.size(1), matrix.scalar_type() == at::kBFloat16};
}

Strided strided(const Tensor& matrix) {
  const float* data = matrix.const_data_ptr<float>();
  return matrix.is_contiguous() ? Strided{data, matrix.size(1), 1} : Strided{data, 1, matrix.size(0)};
}

/// On a processor without bf16, takes the products that something else runs quicker than oneDNN, which is best only
/// with few rows or a factor that it has packed. With AVX2, LibTorch's MKL multiplies tall factors at nine tenths of
/// the peak, and oneDNN at seven. oneDNN's own `sgemm` is no way out: beside the copy of oneDNN inside LibTorch, it
/// finds no kernels and runs a plain loop.
bool run_without_onednn(const Tensor& left, const Factor& right, const Tensor& bias, const Tensor& out, bool add) {
  const bool tall = left.size(0) >= 256;
  if (tall || (left.size(0) >= 16 && !right.constant)) {
    const float* biases = bias.defined() ? elements<float>(bias).data() : nullptr;
    if (multiply_fp32({strided(left), strided(right.matrix), left.size(1), rows_of(out), biases, add})) return true;
  }
  if (!tall || !at::hasMKL()) return false;
  if (bias.defined()) out.copy_(bias);
  out.addmm_(left, right.matrix, /*beta=*/add || bias.defined() ? 1 : 0);
  return true;
}

/// bf16 on a processor without it. In fp64 the sums don't depend on their order, so fewer weights come to be rounded
/// differently on another number of workers.
Tensor emulated_product(const Tensor& left, const Tensor& right) {
  return at::mm(left.to(at::kDouble), right.to(at::kDouble));
}

}  // namespace

class Products::Cache {
 public:
  /// Whether oneDNN has no quick product for this type on this processor.
  bool must_widen(const Tensor& factor) const { return factor.scalar_type() == at::kBFloat16 && !has_bf16_; }
  /// Whether bf16 products run on the vector units, and not on a matrix unit that only oneDNN can use.
  bool has_only_vector_bf16() const { return only_vector_bf16_; }

  void forget_constants() { constants_.clear(); }

  void run(const Tensor& left, const Factor& factor, const Tensor& bias, const Tensor& out, bool add) {
    const Tensor& right = factor.matrix;
    TORCH_CHECK(left.size(1) == right.size(0) && left.dtype() == right.dtype());
    TORCH_CHECK(is_row_major_or_transposed(left) && is_row_major_or_transposed(right) && out.is_contiguous());
    if (!has_bf16_ && run_without_onednn(left, factor, bias, out, add)) return;
    const bool packed = factor.constant || gains_from_packing(left, right);
    const Key key = {left.size(0), left.size(1), right.size(1), left.element_size(),
                     (left.is_contiguous() ? 1 : 0) | (right.is_contiguous() ? 2 : 0) | (bias.defined() ? 4 : 0) |
                         (add ? 8 : 0) | (packed ? 16 : 0)};
    auto found = compiled_.find(key);
    if (found == compiled_.end()) {
      if (compiled_.size() >= kMostShapes) compiled_.clear();
      const Memory::desc layout = packed ? packed_layout(right) : describe(right);
      found = compiled_.emplace(key, compile(left, layout, bias, out, add)).first;
    }
    auto& [product, arguments] = found->second;
    Memory& weights = arguments[DNNL_ARG_WEIGHTS];
    const Tensor storage = factor.constant ? kept_copy(right, weights) : packed ? pack(right, weights) : right;
    weights.set_data_handle(storage.data_ptr());
    arguments[DNNL_ARG_SRC].set_data_handle(left.data_ptr());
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

  struct Constant {
    Tensor original;  ///< Held so that nothing else comes to lie at its address.
    Tensor packed;
  };

  /// What oneDNN prefers for a tall left factor. It serves any other too, so one copy is enough.
  Memory::desc packed_layout(const Tensor& right) const {
    constexpr int64_t kTall = 512;
    const Memory::data_type type = describe(right).get_data_type();
    const dnnl::matmul::primitive_desc product(engine_, {{kTall, right.size(0)}, type, Memory::format_tag::ab},
                                               {{right.size(0), right.size(1)}, type, Memory::format_tag::any},
                                               {{kTall, right.size(1)}, type, Memory::format_tag::ab});
    return product.weights_desc();
  }

  /// Points `target` at a new copy of `right`.
  Tensor pack(const Tensor& right, Memory& target) {
    Tensor storage = at::empty({static_cast<int64_t>(target.get_desc().get_size())}, at::kByte);
    target.set_data_handle(storage.data_ptr());
    Memory source(describe(right), engine_, right.data_ptr());
    dnnl::reorder(source, target).execute(stream_, source, target);
    return storage;
  }

  Tensor kept_copy(const Tensor& right, Memory& target) {
    const auto address = reinterpret_cast<int64_t>(right.data_ptr());
    Constant& constant = constants_[{address, right.size(0), right.size(1), right.stride(0), right.element_size()}];
    if (!constant.packed.defined()) constant = {right, pack(right, target)};
    return constant.packed;
  }

  Compiled compile(const Tensor& left, const Memory::desc& right, const Tensor& bias, const Tensor& out,
                   bool add) const {
    dnnl::primitive_attr attributes;
    if (add) {
      dnnl::post_ops after;
      after.append_sum();
      attributes.set_post_ops(after);
    }
    const Memory::desc bias_layout = bias.defined() ? describe(bias.unsqueeze(0)) : Memory::desc();
    Compiled compiled{dnnl::matmul({engine_, describe(left), right, bias_layout, describe(out), attributes})};
    compiled.arguments[DNNL_ARG_SRC] = Memory(describe(left), engine_, DNNL_MEMORY_NONE);
    compiled.arguments[DNNL_ARG_WEIGHTS] = Memory(right, engine_, DNNL_MEMORY_NONE);
    compiled.arguments[DNNL_ARG_DST] = Memory(describe(out), engine_, DNNL_MEMORY_NONE);
    if (bias.defined()) compiled.arguments[DNNL_ARG_BIAS] = Memory(bias_layout, engine_, DNNL_MEMORY_NONE);
    return compiled;
  }

  bool has_bf16_ = cpu_has_bf16();
  bool only_vector_bf16_ = dnnl::get_effective_cpu_isa() == dnnl::cpu_isa::avx512_core_bf16;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::map<Key, Compiled> compiled_;
  std::map<Key, Constant> constants_;
};

Products::Products() : cache_(std::make_unique<Cache>()) {}
Products::~Products() = default;

Tensor Products::multiply(const Tensor& left, const Factor& right, const Tensor& bias) {
  if (cache_->must_widen(left)) {
    const Tensor sums = emulated_product(left, right.matrix);
    return (bias.defined() ? sums + bias : sums).to(left.scalar_type());
  }
  Tensor out = at::empty({left.size(0), right.matrix.size(1)}, left.options());
  if (out.numel() > 0) cache_->run(left, right, bias, out, false);
  return out;
}

void Products::accumulate(const Tensor& left, const Factor& right, const Tensor& sums) {
  if (cache_->must_widen(left)) {
    sums.add_(emulated_product(left, right.matrix));
  } else if (left.numel() > 0) {
    cache_->run(left, right, {}, sums, true);
  }
}

void Products::accumulate_weight_gradient(const Tensor& gradient, const Tensor& input, const Tensor& sums) {
  cache_->forget_constants();  // Any were packed by a trial pass before training began.
  if (cache_->has_only_vector_bf16() && add_weight_gradient(rows_of(gradient), rows_of(input), rows_of(sums))) return;
  accumulate(gradient.t(), {input}, sums);
}

}  // namespace lockstep::cpu
